//! A fixed camera's alarms.

use std::mem::MaybeUninit;
use std::time::Duration;

use priqa::{Alarm, Monitor, Visibility};

use crate::assessment::PriqaAssessment;
use crate::error::{Failure, PriqaCode, Result, free, guard};
use crate::pointers::{Extensible, create, required, store, store_fields};

/// Watches one fixed camera, from the assessment of each frame against a picture that it took while all was well.
pub struct PriqaMonitor(Monitor);

/// What is wrong with a camera. Later versions may add values.
pub type PriqaAlarm = u32;
/// Nothing.
pub const PRIQA_ALARM_NONE: PriqaAlarm = 0;
/// The lens is covered.
pub const PRIQA_ALARM_COVERED: PriqaAlarm = 1;
/// The picture is out of focus.
pub const PRIQA_ALARM_BLURRED: PriqaAlarm = 2;
/// The camera no longer points where it did.
pub const PRIQA_ALARM_MOVED: PriqaAlarm = 3;
/// Much of the picture is wrong in another way: dirt, drops, heavy noise, a broken stream.
pub const PRIQA_ALARM_DEGRADED: PriqaAlarm = 4;
/// No frames come, or a live picture has frozen.
pub const PRIQA_ALARM_STALLED: PriqaAlarm = 5;

/// A setting of a monitor.
pub type PriqaMonitorSetting = u32;
/// The seconds that a fault must last to raise an alarm; by default 3.
pub const PRIQA_MONITOR_ALARM_AFTER: PriqaMonitorSetting = 1;
/// The shift beyond which the camera has moved, as a share from 0 to 1 of the frame's longer side; by default 0.02.
pub const PRIQA_MONITOR_MAX_SHIFT: PriqaMonitorSetting = 2;
/// The score, from 0 to 1, below which a picture of good visibility is degraded; by default 0.
pub const PRIQA_MONITOR_MIN_SCORE: PriqaMonitorSetting = 3;
/// 1 to follow light, weather and lasting changes of the scene, but never a fault; by default 0.
pub const PRIQA_MONITOR_LEARN: PriqaMonitorSetting = 4;
/// The seconds that the frames must be sound to clear an alarm; by default 0.
pub const PRIQA_MONITOR_CLEAR_AFTER: PriqaMonitorSetting = 5;
/// A `PriqaAlarm` that is never to be raised. Set it once for each.
pub const PRIQA_MONITOR_MUTE: PriqaMonitorSetting = 6;

/// What a monitor makes of one frame. Every number in it is finite.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PriqaReading {
    /// Set it to `sizeof(PriqaReading)` before the call.
    pub size: usize,
    /// A fault that has lasted long enough.
    pub alarm: PriqaAlarm,
    /// 1 if `shift` could be measured, or else 0.
    pub has_shift: u32,
    /// How far the picture has moved from the reference, in the frame's pixels.
    pub shift: f32,
    /// The brightness, as a share of the reference's.
    pub light: f32,
    /// The detail at a scale that noise hardly reaches, as a share of the reference's.
    pub focus: f32,
    /// The share of the scene that no longer looks like the reference.
    pub changed: f32,
    /// 1 if fog, snow, glare or darkness hides much of the scene, or else 0. That raises no alarm.
    pub is_visibility_low: u32,
    /// 0.
    pub reserved: u32,
}

// SAFETY: a `usize` and eight numbers of four bytes.
unsafe impl Extensible for PriqaReading {
    const FIRST_SIZE: usize = size_of::<usize>() + 6 * size_of::<u32>();
}

fn duration(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Failure::usage(format!("{seconds} seconds is negative, too long or not a number")))
}

fn share(value: f64) -> Result<f32> {
    (0.0..=1.0)
        .contains(&value)
        .then_some(value as f32)
        .ok_or_else(|| Failure::usage(format!("{value} is not from 0 to 1")))
}

fn alarm_constant(alarm: Option<Alarm>) -> Result<PriqaAlarm> {
    Ok(match alarm {
        None => PRIQA_ALARM_NONE,
        Some(Alarm::Covered) => PRIQA_ALARM_COVERED,
        Some(Alarm::Blurred) => PRIQA_ALARM_BLURRED,
        Some(Alarm::Moved) => PRIQA_ALARM_MOVED,
        Some(Alarm::Degraded) => PRIQA_ALARM_DEGRADED,
        Some(Alarm::Stalled) => PRIQA_ALARM_STALLED,
        Some(other) => return Err(Failure::untranslated(other.name())),
    })
}

fn cause(value: f64) -> Result<Alarm> {
    let is_named = |&cause: &Alarm| alarm_constant(Some(cause)).is_ok_and(|own| f64::from(own) == value);
    Alarm::ALL.into_iter().find(is_named).ok_or_else(|| Failure::usage(format!("{value} is no cause of an alarm")))
}

/// Makes a monitor with the default settings. Free it with `priqa_monitor_free`. Any thread may call it.
#[no_mangle]
pub extern "C" fn priqa_monitor_new(out: Option<&mut MaybeUninit<*mut PriqaMonitor>>) -> PriqaCode {
    create(out, || Ok(PriqaMonitor(Monitor::new())))
}

/// Changes one setting. No other thread may be using `monitor`.
#[no_mangle]
pub extern "C" fn priqa_monitor_set(
    monitor: Option<&mut PriqaMonitor>,
    setting: PriqaMonitorSetting,
    value: f64,
) -> PriqaCode {
    guard(|| {
        let monitor = &mut required(monitor, "monitor")?.0;
        *monitor = match setting {
            PRIQA_MONITOR_ALARM_AFTER => monitor.clone().alarm_after(duration(value)?),
            PRIQA_MONITOR_MAX_SHIFT => monitor.clone().max_shift(share(value)?),
            PRIQA_MONITOR_MIN_SCORE => monitor.clone().min_score(share(value)?),
            PRIQA_MONITOR_LEARN => monitor.clone().learn(share(value)? > 0.0),
            PRIQA_MONITOR_CLEAR_AFTER => monitor.clone().clear_after(duration(value)?),
            PRIQA_MONITOR_MUTE => monitor.clone().mute(cause(value)?),
            other => return Err(Failure::unknown("setting", other)),
        };
        Ok(())
    })
}

/// Takes in the frame at `seconds` after any fixed moment, and fills the caller's reading, whose `size` is set. The
/// monitor does not keep `assessment`, which threads may share. No other thread may be using `monitor`.
#[no_mangle]
pub unsafe extern "C" fn priqa_monitor_observe(
    monitor: Option<&mut PriqaMonitor>,
    seconds: f64,
    assessment: Option<&PriqaAssessment>,
    out: *mut PriqaReading,
) -> PriqaCode {
    let observe = || {
        let reading =
            required(monitor, "monitor")?.0.observe(duration(seconds)?, &required(assessment, "assessment")?.0)?;
        Ok(PriqaReading {
            size: size_of::<PriqaReading>(),
            alarm: alarm_constant(reading.alarm)?,
            has_shift: reading.shift.is_some().into(),
            shift: reading.shift.unwrap_or(0.0),
            light: reading.light,
            focus: reading.focus,
            changed: reading.changed,
            is_visibility_low: (reading.visibility == Visibility::Low).into(),
            reserved: 0,
        })
    };
    // SAFETY: the caller passes null or a struct with its size.
    unsafe { store_fields(out, observe) }
}

/// The alarm while the next frame is overdue by `seconds` on the caller's clock. Threads may share `monitor`.
#[no_mangle]
pub extern "C" fn priqa_monitor_waiting(
    monitor: Option<&PriqaMonitor>,
    seconds: f64,
    out: Option<&mut MaybeUninit<PriqaAlarm>>,
) -> PriqaCode {
    store(out, || alarm_constant(required(monitor, "monitor")?.0.waiting(duration(seconds)?)))
}

/// Frees a monitor that no thread is using. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_monitor_free(monitor: Option<Box<PriqaMonitor>>) {
    free(monitor)
}
