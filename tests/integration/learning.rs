//! What a monitor learns, what it must not, and what a lazy one saves.

use std::time::Duration;

use image::{RgbImage, imageops};
use priqa::{Alarm, Frame, Monitor, PixelFormat};

use crate::stream::{covered, mapped, scene, shifted};
use crate::support::*;

/// The alarm of each frame as its first letter, and the number of frames that were scored.
fn watch(monitor: Monitor, interval: f64, frames: impl IntoIterator<Item = RgbImage>) -> (String, usize) {
    fn frame(image: &RgbImage) -> Frame<'_> {
        Frame::new(image, 370, 250, PixelFormat::Rgb).unwrap()
    }
    let (mut monitor, mut scorer, mut scored) = (monitor, ENGINE.scorer(), 0);
    let references = scorer.prepare([frame(&scene())]).unwrap();
    let letters = frames.into_iter().enumerate().map(|(index, image)| {
        let time = Duration::from_secs_f64(index as f64 * interval);
        let (reading, assessment) = monitor.examine(time, frame(&image), &mut scorer, &references).unwrap();
        scored += usize::from(assessment.is_some());
        reading.alarm.map_or(".", |alarm| &Alarm::name(alarm)[..1])
    });
    (letters.collect(), scored)
}

fn learning() -> Monitor {
    Monitor::new().learn(true).lazy(true)
}

/// Lamps in the dark, which have nothing in common with the day. They are `across` pixels from their place.
pub fn night(across: u32) -> RgbImage {
    mapped(|x, y, _| {
        let (x, block) = (x + across, fastrand::Rng::with_seed(((x + across) / 10 * 100 + y / 10).into()).u32(..));
        let is_lamp = block % 3 == 0 && (x + block / 3) % 10 < 2 && (y + block / 30) % 10 < 2;
        if is_lamp { [250, 200, 120] } else { [6; 3] }
    })
}

/// Those lamps above, and a trace of the scene.
fn lamplit(across: u32) -> RgbImage {
    let (day, lamps) = (scene(), night(across));
    mapped(|x, y, _| {
        [0, 1, 2].map(|c| (day[((x + across).min(369), y)][c] / 12).max(if y < 120 { lamps[(x, y)][c] } else { 0 }))
    })
}

pub fn half_covered(image: &RgbImage) -> RgbImage {
    mapped(|x, y, _| if x < 185 { [8; 3] } else { image[(x, y)].0 })
}

fn with_noise(mut image: RgbImage, seed: u64) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(seed);
    image.iter_mut().for_each(|value| *value = value.saturating_add_signed(rng.i8(-4..=4)));
    image
}

#[test]
fn a_night_is_learnt_and_a_fault_in_it_is_not() {
    let dark = lamplit(0);
    for (fault, letter) in [(half_covered(&dark), "c"), (imageops::blur(&dark, 3.0), "b"), (lamplit(30), "m")] {
        let frames = [vec![scene()], vec![dark.clone(); 3], vec![fault; 6], vec![dark.clone(), scene()]].concat();
        assert_eq!(watch(learning(), 600.0, frames).0, format!(".....{}..", letter.repeat(5)));
    }
}

#[test]
fn nightfall_does_not_clear_a_fault() {
    let frames = [vec![scene()], vec![shifted(30, 0); 2], vec![lamplit(30); 3], vec![scene()]].concat();
    let (alarms, _) = watch(learning(), 600.0, frames);
    assert!(alarms.starts_with("..m") && !alarms[3..6].contains('.') && alarms.ends_with('.'), "{alarms}");
}

#[test]
fn a_film_that_creeps_in_is_found_and_fog_is_no_fault() {
    let veiled = |image: RgbImage, share: f32| {
        mapped(|x, y, _| image[(x, y)].0.map(|v| (v as f32 + share * (170.0 - v as f32)) as u8))
    };
    let film = (1..=30).map(|step| veiled(imageops::blur(&scene(), step as f32 / 10.0), step as f32 / 100.0));
    let (alarms, _) = watch(learning(), 600.0, film);
    assert!(alarms.starts_with("...") && !alarms[18..].contains('.'), "{alarms}");
    assert_eq!(watch(learning(), 600.0, (1..=6).map(|step| veiled(scene(), step as f32 / 10.0))).0, "......");
}

#[test]
fn an_object_that_stays_is_no_fault_and_a_cover_of_its_size_is() {
    let day = scene();
    let object = mapped(|x, y, pixel| if y > 145 { day[(369 - x, 249 - y)].0 } else { pixel });
    let cover = mapped(|_, y, pixel| if y > 145 { [90; 3] } else { pixel });
    assert_eq!(watch(learning(), 20.0, vec![object; 6]).0, "......");
    assert!(!watch(learning(), 20.0, vec![cover; 6]).0[1..].contains('.'));
}

#[test]
fn a_broken_stream_raises_an_alarm() {
    let day = scene();
    let streaked = mapped(|x, y, _| day[(x, y.min(166))].0);
    assert_eq!(watch(learning(), 30.0, [vec![scene()], vec![streaked; 6]].concat()).0, "..ddddd");
    let ticking = (0..10).map(|second| {
        let picture = with_noise(scene(), second.min(4).into());
        mapped(|x, y, _| if y < 14 && x < 90 && (x + second) % 4 == 0 { [255; 3] } else { picture[(x, y)].0 })
    });
    assert_eq!(watch(learning(), 1.0, ticking).0, "........ss");
}

#[test]
fn a_lazy_monitor_scores_few_frames_and_raises_the_same_alarms() {
    let walker =
        |step: u32| mapped(|x, y, pixel| if x / 40 == step % 9 && y > 90 { [(y % 64) as u8; 3] } else { pixel });
    let sound = (0..40).map(|step| with_noise(walker(step), step.into()));
    assert_eq!(watch(learning(), 0.5, sound), (".".repeat(40), 1));

    // Only the network can tell that the smeared engine is below this score.
    let smeared = image::open(QUERY).unwrap().into_rgb8();
    for (fault, min_score) in [(covered(), 0.6), (shifted(24, 18), 0.6), (smeared, 0.99)] {
        let frames = [vec![scene(); 3], vec![fault; 5], vec![scene(); 3]].concat();
        let monitor = Monitor::new().alarm_after(Duration::from_secs(1)).min_score(min_score);
        let ((eager, _), (lazy, _)) =
            (watch(monitor.clone(), 0.5, frames.clone()), watch(monitor.lazy(true), 0.5, frames));
        let raised = |alarms: &str| alarms.find(|letter| letter != '.').unwrap();
        assert!(
            raised(&lazy) <= raised(&eager) + 2 && lazy[7..8] == eager[7..8] && lazy.ends_with('.'),
            "{eager} {lazy}"
        );
    }
}
