//! `priqa watch`, with shell loops for cameras.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use image::RgbImage;
use serde_json::Value;

use crate::learning::{half_covered, night};
use crate::stream::{covered, scene, shifted};
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(60);

/// A camera that sends the file `frame` again and again.
fn camera(name: &str, keys: &str) -> String {
    format!(
        "[[camera]]\nname = {name:?}\nfps = 10\nalarm_after = 0.3\npixel_format = 'rgb24'\nframe_size = '370x250'\n\
         command = ['sh', '-c', 'sleep 600 & echo $! > helper; while cat frame; do sleep 0.1; done']\n{keys}\n"
    )
}

fn show(sandbox: &Sandbox, image: &RgbImage) {
    sandbox.write("next", image.as_raw());
    std::fs::rename(sandbox.path("next"), sandbox.path("frame")).unwrap();
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn text_of(sandbox: &Sandbox, name: &str) -> String {
    eventually(|| std::fs::read_to_string(sandbox.path(name)).ok().filter(|text| text.ends_with('\n')))
}

fn is_running(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", process.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

struct Service(Child, Receiver<Value>);

impl Service {
    fn start(sandbox: &Sandbox) -> Service {
        let log = std::fs::File::create(sandbox.path("log")).unwrap();
        let mut child = sandbox.command(&["watch", "watch.toml"]).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (output, (send, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).all(|line| send.send(line.parse().unwrap()).is_ok())
        });
        Service(child, lines)
    }

    /// The next line of `camera`, which must have this alarm. A busy machine may stall a camera at any time.
    #[track_caller]
    fn expect(&self, camera: &str, alarm: Option<&str>) -> Value {
        let mut has_stalled = false;
        loop {
            let line = self.1.recv_timeout(PATIENCE).unwrap();
            if line["camera"] == camera {
                if line["alarm"].as_str() == alarm {
                    return line;
                }
                has_stalled |= line["alarm"] == "stalled";
                assert!(has_stalled, "{line}");
            }
        }
    }

    fn terminate(&mut self) -> Option<i32> {
        Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status().unwrap();
        eventually(|| self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            self.terminate();
        }
    }
}

#[test]
fn an_alarm_brings_evidence_a_hook_and_a_metric_and_sigterm_ends_every_child() {
    let (sandbox, name) = (Sandbox::new(), "../a \"door\"");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let hook = r#"on_alarm = 'sleep 600 & echo $! > hung; echo "$PRIQA_HEATMAP_FILE" > told; wait'"#;
    let broken = "[[camera]]\nname = 'gone'\nalarm_after = 0\ncommand = ['sh', '-c', 'echo refused: $0 >&2', 'rtsp://me:s3cret@camera.example']";
    let door = camera(name, &format!("references = [{CLEAN:?}]\n{hook}"));
    sandbox.write("watch.toml", format!("metrics = '127.0.0.1:{port}'\n{door}{broken}"));
    show(&sandbox, &scene());
    let mut service = Service::start(&sandbox);
    service.expect(name, None);
    sandbox.run(&["watch", "watch.toml"]).expect(3, &["another priqa watch"]);
    show(&sandbox, &covered());
    let evidence = &service.expect(name, Some("covered"))["evidence"];
    for picture in ["frame", "reference", "heatmap"].map(|key| evidence[key].as_str().unwrap()) {
        assert!(picture.contains("/state/cameras/%2E.%2Fa %22door%22/evidence/"), "{picture}");
        assert_eq!(image::open(picture).unwrap().width(), 370);
    }
    assert!(text_of(&sandbox, "told").ends_with("/heatmap.jpg\n"));

    let page = eventually(|| {
        let (mut connection, mut page) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        connection
            .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
            .and_then(|()| connection.read_to_string(&mut page))
            .unwrap();
        page.contains(r#"gone",cause="stalled"} 1"#).then_some(page)
    });
    for sample in [r#"../a \"door\"",cause="covered"} 1"#, r#"gone",cause="moved"} 0"#] {
        assert!(page.contains(&format!("priqa_alarm{{camera=\"{sample}\n")), "{page}");
    }
    let children = ["helper", "hung"].map(|name| text_of(&sandbox, name));
    assert!(children.iter().all(|child| is_running(child)));
    assert_eq!(service.terminate(), Some(0));
    eventually(|| children.iter().all(|child| !is_running(child)).then_some(()));
    let log = text_of(&sandbox, "log");
    assert!(
        log.contains("gone: its source ended: refused: rtsp://camera.example;") && !log.contains("s3cret"),
        "{log}"
    );
}

#[test]
fn sigint_ends_the_background_job_of_a_script() {
    let sandbox = Sandbox::new();
    sandbox.write("watch.toml", camera("door", &format!("references = [{CLEAN:?}]")));
    show(&sandbox, &scene());
    let script = r#""$0" watch watch.toml >lines & until [ -s lines ]; do sleep 0.1; done; kill -INT $!; wait $!"#;
    let mut shell = Command::new("timeout");
    shell.args(["60", "sh", "-c", script, env!("CARGO_BIN_EXE_priqa")]);
    Run::of(shell.current_dir(sandbox.path("")).env("PRIQA_MODEL", &*PACKED)).expect(0, &[]);
}

#[test]
fn a_camera_keeps_its_own_reference_through_a_kill_until_the_scene_is_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write("watch.toml", format!("evidence_mb = 0.2\n{}", camera("door", "").replace("sleep 600", "true")));
    show(&sandbox, &covered());
    let mut service = Service::start(&sandbox);
    service.expect("door", Some("covered"));
    assert!(!sandbox.path("state/cameras/door/reference.png").exists());
    show(&sandbox, &scene());
    service.expect("door", None);
    service.0.kill().and_then(|()| service.0.wait()).unwrap();

    show(&sandbox, &shifted(30, 0));
    let service = Service::start(&sandbox);
    service.expect("door", Some("moved"));
    sandbox.run(&["watch", "watch.toml", "--accept", "gate"]).expect(2, &["gate", "door"]);
    sandbox.run(&["watch", "watch.toml", "--accept", "door"]).expect(0, &[]);
    service.expect("door", None);
    let mut frames = vec![];
    for _ in 0..3 {
        show(&sandbox, &scene());
        frames.push(service.expect("door", Some("moved"))["evidence"]["frame"].as_str().unwrap().to_owned());
        show(&sandbox, &shifted(30, 0));
        service.expect("door", None);
    }
    let files = walkdir::WalkDir::new(sandbox.path("state/cameras/door/evidence")).into_iter();
    let sizes =
        files.map(|file| file.unwrap().metadata().unwrap()).filter(|file| file.is_file()).map(|file| file.len());
    assert!(sizes.sum::<u64>() <= 200_000);
    assert_eq!([0, 2].map(|alarm| std::fs::exists(&frames[alarm]).unwrap()), [false, true]);
}

#[test]
fn views_are_added_accepted_and_taken_back_and_only_their_owner_reads_them() {
    let sandbox = Sandbox::new();
    sandbox.write("watch.toml", camera("door", "").replace("sleep 600", "true"));
    show(&sandbox, &scene());
    let mut service = Service::start(&sandbox);
    service.expect("door", None);
    let ask = |service: &Service, request, alarm| {
        sandbox.run(&["watch", "watch.toml", request, "Door"]).expect(0, &[]);
        service.expect("door", alarm);
    };
    show(&sandbox, &shifted(30, 0));
    service.expect("door", Some("moved"));
    ask(&service, "--add", None);
    show(&sandbox, &half_covered(&scene()));
    service.expect("door", Some("covered"));
    ask(&service, "--accept", None);
    service.terminate();

    service = Service::start(&sandbox);
    service.expect("door", None);
    ask(&service, "--undo", Some("covered"));
    for fine in [scene(), shifted(30, 0)] {
        show(&sandbox, &fine);
        service.expect("door", None);
        show(&sandbox, &covered());
        service.expect("door", Some("covered"));
    }
    show(&sandbox, &shifted(30, 0));
    service.expect("door", None);
    ask(&service, "--undo", Some("moved"));
    sandbox.run(&["watch", "watch.toml", "--undo", "door"]).expect(0, &[]);
    assert!(text_of(&sandbox, "log").contains("nothing to undo"));
    service.terminate();
    for entry in walkdir::WalkDir::new(sandbox.path("state")).into_iter().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o77, 0, "{:?}", entry.path());
    }
}

#[test]
fn an_alarm_is_raised_once_and_cleared_once_through_restarts_and_a_failed_save() {
    let sandbox = Sandbox::new();
    let keys = format!(
        "references = [{CLEAN:?}]\nmute = ['Stalled']\non_alarm = 'echo $PRIQA_ALARM >> told'\non_clear = 'echo was $PRIQA_PREVIOUS >> told'"
    );
    sandbox.write("watch.toml", camera("door", &keys).replace("sleep 600", "true"));
    show(&sandbox, &scene());
    let mut service = Service::start(&sandbox);
    service.expect("door", None);
    let file = sandbox.path("state/cameras/door/alarm.json");
    std::fs::create_dir(&file).unwrap();
    show(&sandbox, &covered());
    service.expect("door", Some("covered"));
    assert!(text_of(&sandbox, "log").contains("alarm.json"));
    std::fs::remove_dir(&file).unwrap();
    eventually(|| file.is_file().then(|| text_of(&sandbox, "told")));
    service.terminate();

    assert!(Service::start(&sandbox).expect("door", Some("covered")).get("evidence").is_none());
    show(&sandbox, &scene());
    let service = Service::start(&sandbox);
    service.expect("door", None);
    let told = eventually(|| Some(text_of(&sandbox, "told")).filter(|told| told.contains("was")));
    assert_eq!(told, "covered\nwas covered\n");
}

#[test]
fn a_command_that_waited_at_a_stop_runs_once_at_the_next_start() {
    let sandbox = Sandbox::new();
    let keys = format!(
        "references = [{CLEAN:?}]\nmute = ['stalled']\non_alarm = 'echo $PRIQA_ALARM >> told; sleep 600'\n\
         on_clear = 'echo \"was $PRIQA_PREVIOUS until $PRIQA_FRAME\" >> told'"
    );
    sandbox.write("watch.toml", camera("door", &keys));
    show(&sandbox, &covered());
    let mut service = Service::start(&sandbox);
    service.expect("door", Some("covered"));
    assert_eq!(text_of(&sandbox, "told"), "covered\n");
    show(&sandbox, &scene());
    let cleared = service.expect("door", None);
    assert_eq!((service.terminate(), &text_of(&sandbox, "told")[..]), (Some(0), "covered\n"));

    let both = format!("covered\nwas covered until {}\n", cleared["frame"]);
    for _ in 0..2 {
        let service = Service::start(&sandbox);
        service.expect("door", None);
        assert_eq!(eventually(|| Some(text_of(&sandbox, "told")).filter(|told| told.contains("was"))), both);
    }
}

#[test]
fn a_night_that_version_1_learnt_is_still_known() {
    let sandbox = Sandbox::new();
    sandbox.write("watch.toml", format!("version = 1\n{}", camera("door", &format!("references = [{CLEAN:?}]"))));
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version1/state/");
    for file in ["priqa-watch.json", "cameras/door/learnt.bin"] {
        sandbox.copy(format!("{stored}{file}"), &format!("state/{file}"));
    }
    show(&sandbox, &night(30));
    Service::start(&sandbox).expect("door", Some("moved"));
    assert!(std::fs::read(sandbox.path("log")).unwrap().is_empty());

    sandbox.write("state/cameras/door/learnt.bin", "cut short");
    show(&sandbox, &scene());
    Service::start(&sandbox).expect("door", None);
    assert!(text_of(&sandbox, "log").contains("learnt.bin: it is damaged"));
    sandbox.write("state/priqa-watch.json", r#"{"version": 1000}"#);
    sandbox.run(&["watch", "watch.toml"]).expect(3, &["priqa-watch.json", "1000"]);
}

#[test]
fn check_names_the_line_and_no_password() {
    let (sandbox, door) = (Sandbox::new(), "[[camera]]\nname = 'door'\nsource = 'rtsp://me:s3cret@camera.example'\n");
    let check = |text: &str| {
        sandbox.write("watch.toml", text);
        Run::of(sandbox.command(&["watch", "watch.toml", "--check"]).env_remove("PRIQA_MODEL"))
    };
    check(&format!("\u{feff}mqtt = 'MQTT://me:s3/cret@@[::1]/barn'\r\n\r\n{}", door.replace('\n', "\r\n")))
        .expect(0, &["door"]);
    assert!(!sandbox.path("state").exists());
    for (text, phrases) in [
        (format!("{door}colour = 1"), ["line 4", "unknown field `colour`"]),
        (format!("{door}fps = nan"), ["line 4, fps", "frames a second"]),
        (format!("{door}mute = ['fog']"), ["line 4, mute", "covered, blurred"]),
        (format!("{door}password_file = 'gone'"), ["line 4, password_file", "gone"]),
        (format!("password_file = 'gone'\n{door}"), ["line 1, password_file", "with a user"]),
        (format!("{door}min_score = 60"), ["line 4, min_score", "0 to 1"]),
        (format!("{door}references = [\n'gone.png']"), ["line 5", "gone.png"]),
        (format!("{door}command = 'fetch --password s3cret'"), ["line 4, command", "sequence"]),
        (format!("{door}command = ['fetch']"), ["line 2", "either a source or a command"]),
        (format!("{door}{}", door.replace("door", "Door")), ["line 5", "another camera"]),
        (door.replace("example'", "example"), ["line 3, source", "string"]),
        (format!("mqtt = 'http://me:s3cret@broker.example'\n{door}"), ["line 1, mqtt", "mqtts://"]),
        (format!("metrics = '9185'\n{door}"), ["line 1, metrics", "port"]),
        (format!("version = 1000\nnew = 1\n{door}"), ["line 1, version", "1000"]),
        (String::new(), ["watch.toml", "no [[camera]]"]),
    ] {
        assert!(!check(&text).expect(2, &phrases).stderr.contains("s3cret"), "{text}");
    }
}
