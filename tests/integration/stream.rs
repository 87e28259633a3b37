//! `priqa stream`, and the monitor behind it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use image::imageops::{self, FilterType};
use image::{GrayImage, RgbImage};
use priqa::{Alarm, Frame, Monitor, PixelFormat, Reading, Visibility};
use serde_json::Value;

use crate::support::*;

const RAW: [&str; 7] = ["stream", "-r", CLEAN, "--pixel-format", "rgb24", "--frame-size", "370x250"];

pub fn scene() -> RgbImage {
    image::open(CLEAN).unwrap().into_rgb8()
}

pub fn mapped(change: impl Fn(u32, u32, [u8; 3]) -> [u8; 3]) -> RgbImage {
    let scene = scene();
    RgbImage::from_fn(370, 250, |x, y| change(x, y, scene[(x, y)].0).into())
}

pub fn covered() -> RgbImage {
    mapped(|_, _, _| [90, 70, 60])
}

pub fn shifted(across: u32, down: u32) -> RgbImage {
    let scene = scene();
    mapped(|x, y, _| scene[(x.abs_diff(across), y.abs_diff(down))].0)
}

fn y4m(frames: &[&RgbImage]) -> Vec<u8> {
    let frames = frames.iter().flat_map(|&frame| [b"FRAME\n".to_vec(), imageops::grayscale(frame).into_raw()].concat());
    b"YUV4MPEG2 W370 H250 F2:1 Cmono\n".iter().copied().chain(frames).collect()
}

pub fn column(lines: &[Value], name: &str) -> String {
    lines.iter().map(|line| line[name].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
}

/// The last reading of each clip, at a frame a second with alarms after one.
fn readings(reference: &RgbImage, clips: &[&[RgbImage]]) -> Vec<Reading> {
    fn frame(image: &RgbImage) -> Frame<'_> {
        Frame::new(image, image.width() as usize, image.height() as usize, PixelFormat::Rgb).unwrap()
    }
    let mut scorer = ENGINE.scorer();
    let references = scorer.prepare([frame(reference)]).unwrap();
    let watch = |clip: &&[RgbImage]| {
        let mut monitor = Monitor::new().alarm_after(Duration::from_secs(1));
        let assessments: Vec<_> = clip.iter().map(|image| scorer.assess(frame(image), &references).unwrap()).collect();
        assert_eq!(monitor.observe(Duration::ZERO, &assessments[0]).unwrap().alarm, None);
        monitor.observe(Duration::from_secs(1), assessments.last().unwrap()).unwrap()
    };
    clips.iter().map(watch).collect()
}

#[test]
fn the_monitor_names_faults_and_lets_harmless_changes_pass() {
    let (scene, speckle) = (scene(), noise(370, 250));
    let person =
        |left: u32| mapped(|x, y, pixel| if (left..left + 110).contains(&x) { [(y % 64) as u8; 3] } else { pixel });
    let clips: [(&[RgbImage], _); 9] = [
        (&[covered()], Some(Alarm::Covered)),
        (&[mapped(|_, _, pixel| pixel.map(|value| value / 20))], None),
        (&[imageops::blur(&scene, 3.0)], Some(Alarm::Blurred)),
        (&[shifted(24, 18)], Some(Alarm::Moved)),
        (
            &[mapped(|x, y, pixel| if (x / 30 + y / 20) % 2 == 0 { scene[(369 - x, 249 - y)].0 } else { pixel })],
            Some(Alarm::Degraded),
        ),
        (&[mapped(|x, y, pixel| [0, 1, 2].map(|c| pixel[c] / 3 + speckle[(x, y)][c] / 20))], None),
        (&[mapped(|_, _, [r, g, b]| [r.saturating_add(r / 5), g, b - b / 4])], None),
        (&[person(20), person(200)], None),
        (&[shifted(3, 0)], None),
    ];
    // The reference has another size than the frames.
    let reference = imageops::resize(&scene, 555, 375, FilterType::Lanczos3);
    let readings = readings(&reference, &clips.map(|(clip, _)| clip));
    for (reading, (_, alarm)) in readings.iter().zip(clips) {
        assert_eq!(reading.alarm, alarm, "{readings:#?}");
    }
    assert_eq!([1, 6].map(|clip| readings[clip].visibility), [Visibility::Low, Visibility::Good]);
    for (clip, shift) in [(3, 30.0), (5, 0.0), (7, 0.0), (8, 3.0)] {
        assert!((readings[clip].shift.unwrap() - shift).abs() < 1.0, "{:?}", readings[clip]);
    }
}

#[test]
fn alarms_are_raised_and_cleared_and_a_cut_frame_is_an_error_after_them() {
    let (sandbox, good, bad) = (Sandbox::new(), scene(), covered());
    let video = y4m(&[&bad, &bad, &bad, &good, &good]);
    sandbox.write("clip.y4m", &video[..video.len() - 1]);
    let run = sandbox.run(&["stream", "-r", CLEAN, "clip.y4m", "--alarm-after", "1", "--roi", "0,0,50,50"]);
    let lines = run.expect(3, &["clip.y4m: frame 4 is cut short"]).rows();
    assert_eq!(column(&lines, "frame"), "0 1 2 3");
    assert_eq!(column(&lines, "time"), "0.0 0.5 1.0 1.5");
    assert_eq!(column(&lines, "alarm"), "null null covered null");
    assert_eq!(lines[3]["visibility"], "good");
    assert!(lines[3]["shift"].as_f64().unwrap() < 1.0 && lines[3]["rois"][0]["width"] == 50, "{}", lines[3]);
}

#[test]
fn clearing_can_wait_and_a_cause_can_be_muted() {
    let (sandbox, good, bad) = (Sandbox::new(), scene(), covered());
    sandbox.write("clip.y4m", y4m(&[&bad, &good, &good, &good]));
    for (option, expected) in
        [("--clear-after=1", "covered covered covered null"), ("--mute=Covered", "null null null null")]
    {
        let run = sandbox.run(&["stream", "-r", CLEAN, "clip.y4m", "--alarm-after", "0", "--lazy", option]);
        assert_eq!(column(&run.expect(0, &[]).rows(), "alarm"), expected);
    }
}

#[cfg(unix)]
#[test]
fn commands_get_the_details_as_variables_and_stay_out_of_the_pipes() {
    let (sandbox, good, bad) = (Sandbox::new(), scene(), covered());
    sandbox.write("clip.y4m", y4m(&[&good, &good, &bad, &bad, &good]));
    let name = "door $(touch pasted) 'a\"";
    let raised = r#"cat; echo chatter; printf '%s|%s|%s\n' "$PRIQA_CAMERA" "$PRIQA_ALARM" "$PRIQA_FRAME" >> log"#;
    let cleared = r#"echo "was $PRIQA_PREVIOUS" >> log; exit 7"#;
    let mut command = sandbox.command(&["stream", "-r", CLEAN, "--alarm-after", "0", "--changes-only", "--name", name]);
    command
        .args(["--on-alarm", raised, "--on-clear", cleared])
        .stdin(std::fs::File::open(sandbox.path("clip.y4m")).unwrap());
    let lines = Run::of(&mut command).expect(0, &["chatter", "command failed", "7"]).rows();
    assert_eq!((column(&lines, "frame"), lines[1]["camera"].as_str()), ("0 2 4".into(), Some(name)));
    assert_eq!(std::fs::read_to_string(sandbox.path("log")).unwrap(), format!("{name}|covered|2\nwas covered\n"));
    assert!(!sandbox.path("pasted").exists());
}

#[test]
fn lines_are_flushed_and_a_silent_pipe_is_a_stall() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&RAW);
    let mut child = command.args(["--alarm-after", "0"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut lines = output.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    input.write_all(&scene()).unwrap();
    // On a busy machine the first frame may itself be late.
    let mut seen = vec![lines.find(|line| line["frame"] == 0).unwrap(), lines.next().unwrap()];
    input.write_all(&scene()).unwrap();
    drop(input);
    seen.extend(lines);
    assert_eq!((column(&seen, "frame"), column(&seen, "alarm")), ("0 null 1".into(), "null stalled null".into()));
    assert!(child.wait().unwrap().success());
}

#[test]
fn latest_skips_frames_and_ends_on_the_last() {
    let sandbox = Sandbox::new();
    sandbox.write("clip", vec![100; 32 * 32 * 2000]);
    let raw = ["--pixel-format", "gray", "--frame-size", "32x32", "--fps", "10000"];
    let run = Run::of(sandbox.command(&["stream", "-r", CLEAN, "clip", "--latest"]).args(raw));
    let lines = run.expect(0, &["another shape"]).rows();
    let frames: Vec<_> = lines.iter().filter_map(|line| line["frame"].as_u64()).collect();
    assert!(frames.len() < 1000 && frames.is_sorted_by(|a, b| a < b) && frames.last() == Some(&1999), "{frames:?}");
}

#[test]
fn a_frame_is_saved_as_the_reference_without_a_model() {
    let sandbox = Sandbox::new();
    sandbox.write("clip.y4m", y4m(&[&covered(), &covered(), &scene()]));
    let save = |after| {
        let mut command =
            sandbox.command(&["stream", "clip.y4m", "--save-reference", "saved.png", "--save-after", after]);
        Run::of(command.env_remove("PRIQA_MODEL"))
    };
    save("2").expect(3, &["ends before"]);
    assert!(!sandbox.path("saved.png").exists());
    save("1").expect(0, &["370x250"]);
    let saved: GrayImage = image::open(sandbox.path("saved.png")).unwrap().into_luma8();
    assert!(saved == imageops::grayscale(&scene()));

    save("0").expect(0, &[]);
    saved.save(sandbox.path("saved.png")).unwrap();
    let before = sandbox.contents("");
    save("0").expect(2, &["saved.png", "did not write"]);
    assert_eq!(sandbox.contents(""), before);
}

#[test]
fn y4m_in_hd_is_bt709_unless_told_otherwise_and_raw_frames_are_not() {
    // These samples are red by BT.709.
    let (sandbox, by_709, by_601) = (Sandbox::new(), [255, 1, 0], [234, 0, 2]);
    for (width, height, is_raw, options, expected) in [
        (1280, 720, false, "", by_709),
        (1280, 720, false, " --matrix bt601", by_601),
        (720, 576, false, "", by_601),
        (720, 576, false, " --matrix bt709", by_709),
        (1280, 720, true, " --pixel-format i420 --frame-size 1280x720", by_601),
    ] {
        let header = if is_raw { String::new() } else { format!("YUV4MPEG2 W{width} H{height} C420\nFRAME\n") };
        let planes = [(63, 1), (102, 4), (240, 4)].map(|(sample, share)| vec![sample; width * height / share]);
        sandbox.write("clip", [header.into_bytes(), planes.concat()].concat());
        sandbox.run_line(&format!("stream clip --save-reference saved.png{options}")).expect(0, &[]);
        let seen = image::open(sandbox.path("saved.png")).unwrap().into_rgb8()[(0, 0)].0;
        assert!(seen.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 1), "{width}{options}: {seen:?}");
        std::fs::remove_file(sandbox.path("saved.png")).unwrap();
    }
}

#[test]
fn wrong_input_and_wrong_usage_are_told_apart() {
    let sandbox = Sandbox::new();
    sandbox.run(&["stream", "--save-reference", "clip.y4m"]).expect(2, &["must end in .png"]);
    sandbox.write("clip.mp4", b"\0\0\0\x20ftypisom\0\0\0\0");
    sandbox.write("padded", vec![0; 1112 * 250]);
    sandbox.run(&["stream", "-r", CLEAN, "clip.mp4"]).expect(3, &["clip.mp4", "MP4", "ffmpeg"]);
    sandbox.run(&["stream", "-r", CLEAN, "gone.y4m"]).expect(3, &["gone.y4m"]);
    let raw = |extra: &[&str]| Run::of(sandbox.command(&RAW).args(extra));
    assert_eq!(raw(&["padded"]).expect(3, &["try --stride 1112"]).rows().len(), 1);
    assert_eq!(raw(&["padded", "--stride", "1112"]).expect(0, &[]).rows().len(), 1);
    raw(&[]).expect(3, &["stdin", "no frame"]);
    for wrong in
        [["--stride", "370"], ["--stride", "1112,4"], ["--rows", "2"], ["--fps", "0"], ["--alarm-after", "nan"]]
    {
        raw(&wrong).expect(2, &[]);
    }
}
