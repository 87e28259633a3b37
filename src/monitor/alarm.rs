//! The causes of an alarm.

/// What is wrong with a camera.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Alarm {
    /// The lens is covered, or the picture is dark.
    Covered,
    /// The picture is out of focus.
    Blurred,
    /// The camera no longer points where it did.
    Moved,
    /// Much of the picture is wrong in another way: dirt, glare, heavy noise, a broken stream.
    Degraded,
    /// No frames come, or a live picture has frozen.
    Stalled,
}

impl Alarm {
    #[cfg(feature = "watch")]
    pub(crate) const ALL: [Alarm; 5] = [Alarm::Covered, Alarm::Blurred, Alarm::Moved, Alarm::Degraded, Alarm::Stalled];

    /// `covered`, `blurred`, `moved`, `degraded` or `stalled`.
    pub fn name(self) -> &'static str {
        match self {
            Alarm::Covered => "covered",
            Alarm::Blurred => "blurred",
            Alarm::Moved => "moved",
            Alarm::Degraded => "degraded",
            Alarm::Stalled => "stalled",
        }
    }
}
