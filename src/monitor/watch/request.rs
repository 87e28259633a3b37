//! What an operator can ask of a camera.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    /// The next frame becomes the only reference.
    Accept,
    /// It becomes one more.
    Add,
    /// Takes back the last of those two.
    Undo,
    /// No alarm for the next hour.
    Snooze,
}

impl Request {
    pub const ALL: [Request; 4] = [Request::Accept, Request::Add, Request::Undo, Request::Snooze];

    /// In topics, and in the state folder.
    pub fn name(self) -> &'static str {
        match self {
            Request::Accept => "accept",
            Request::Add => "add",
            Request::Undo => "undo",
            Request::Snooze => "snooze",
        }
    }
}
