//! The causes of an alarm.

/// What is wrong with a camera.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "watch", derive(serde::Deserialize, serde::Serialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Alarm {
    /// Much or all of the lens is covered.
    Covered,
    /// The picture is out of focus.
    Blurred,
    /// The camera no longer points where it did.
    Moved,
    /// Much of the picture is wrong in another way: dirt, drops, heavy noise, a broken stream.
    Degraded,
    /// No frames come, or a live picture has frozen.
    Stalled,
}

impl Alarm {
    /// Every cause.
    pub const ALL: [Alarm; 5] = [Alarm::Covered, Alarm::Blurred, Alarm::Moved, Alarm::Degraded, Alarm::Stalled];

    /// The cause of this [name](Self::name), in any letter case.
    pub fn named(name: &str) -> Option<Alarm> {
        Alarm::ALL.into_iter().find(|alarm| alarm.name().eq_ignore_ascii_case(name.trim()))
    }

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

/// How much of its scene a camera can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    /// About as much as by day.
    Good,
    /// Fog, snow, glare or darkness hides much of it.
    Low,
}

impl Visibility {
    /// `good` or `low`.
    pub fn name(self) -> &'static str {
        if self == Visibility::Good { "good" } else { "low" }
    }
}
