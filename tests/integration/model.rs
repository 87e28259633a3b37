//! `priqa model`, and where the other commands find their model.

use crate::support::*;

const BLOB: &str =
    "cache/models--facebook--dinov2-small/blobs/ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";

fn score(sandbox: &Sandbox, options: &[&str]) -> Run {
    Run::of(
        sandbox
            .command(&["score", QUERY, "-r", REFERENCE, "--format", "jsonl"])
            .args(options)
            .env_remove("PRIQA_MODEL"),
    )
}

#[test]
fn a_folder_a_cache_and_a_packed_file_give_the_same_row() {
    let sandbox = Sandbox::new();
    let snapshot = "cache/models--facebook--dinov2-small/snapshots/ed25f3a31f01632728cabb09d1542f84ab7b0056";
    sandbox.copy(MODEL.path().unwrap(), &format!("{snapshot}/model.safetensors"));
    sandbox.run(&["model", "pack", "--model", snapshot, "--precision", "f32", "-o", "f32.priqa"]).expect(0, &[]);
    let info = sandbox.run(&["model", "info", "f32.priqa"]).expect(0, &[]).stdout;
    assert!(info.contains("packed, version 2") && info.contains("precision  f32"), "{info}");

    let packed = score(&sandbox, &["--model", "f32.priqa"]).expect(0, &[]).rows();
    assert_eq!(packed[0]["precision"], "f32");
    assert_eq!(score(&sandbox, &["--offline", "--precision", "f32"]).rows(), packed);
    assert_eq!(
        score(&sandbox, &["--model", snapshot]).rows(),
        score(&sandbox, &["--model", PACKED.to_str().unwrap()]).rows()
    );
    score(&sandbox, &["--model", "f32.priqa", "--precision", "int8"])
        .expect(3, &["f32.priqa", "pack --precision int8"]);
}

#[test]
fn unusable_models_say_what_to_do() {
    let sandbox = Sandbox::new();
    let packed = std::fs::read(&*PACKED).unwrap();
    let changed = |at: usize| [&packed[..at], &[!packed[at]], &packed[at + 1..]].concat();
    for (bytes, cause) in [
        (changed(packed.len() / 2), "checksum"),
        (changed(8), "version 253"),
        (packed[..packed.len() / 2].to_vec(), "cut short"),
        (std::fs::read(QUERY).unwrap(), "neither"),
        (b"\x02\0\0\0\0\0\0\0{}".to_vec(), "facebook/dinov2-small"),
        (vec![], "neither"),
    ] {
        sandbox.write("bad.priqa", bytes);
        score(&sandbox, &["--model", "bad.priqa"]).expect(3, &["bad.priqa", cause, "priqa model pack"]);
    }
    score(&sandbox, &["--offline"]).expect(3, &["priqa model fetch"]);
    score(&sandbox, &[]).expect(3, &["priqa model fetch"]);
    Run::of(sandbox.command(&["model", "info"]).env("PRIQA_MODEL", "")).expect(3, &["not in the cache"]);

    let mut weights = std::fs::read(MODEL.path().unwrap()).unwrap();
    weights[50_000_000] ^= 1;
    sandbox.write(BLOB, weights);
    score(&sandbox, &["--offline"]).expect(3, &["SHA-256", "priqa model fetch"]);
}

#[cfg(feature = "fetch")]
mod download {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Runs `priqa model fetch` against a server that promises the whole file, sends `body`, and
    /// then hangs up or stays silent.
    fn fetch(sandbox: &Sandbox, body: &[u8], hang_up: bool) -> Run {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command = sandbox.command(&["model", "fetch"]);
        command.env("HF_ENDPOINT", format!("http://{}", server.local_addr().unwrap())).env("NO_PROXY", "127.0.0.1");
        command.env_remove("HF_HUB_OFFLINE").env("HF_HUB_DOWNLOAD_TIMEOUT", if hang_up { "600" } else { "1" });
        let body = body.to_vec();
        let serving = std::thread::spawn(move || {
            let (mut stream, _) = server.accept().unwrap();
            let request: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert!(request[0].starts_with("GET /facebook/dinov2-small/resolve/ed25f3a3"), "{request:?}");
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 88249960\r\n\r\n").unwrap();
            stream.write_all(&body).unwrap();
            (!hang_up).then_some(stream)
        });
        let run = Run::of(&mut command);
        drop(serving);
        run
    }

    #[test]
    fn only_a_whole_and_correct_download_is_kept() {
        let sandbox = Sandbox::new();
        let mut weights = std::fs::read(MODEL.path().unwrap()).unwrap();
        let files = || std::fs::read_dir(sandbox.path(BLOB).parent().unwrap()).unwrap().count();
        fetch(&sandbox, &weights[..1000], true).expect(3, &["cannot download", "--model"]);
        fetch(&sandbox, &weights[..1000], false).expect(3, &["stalled"]);
        weights[70_000_000] ^= 1;
        fetch(&sandbox, &weights, true).expect(3, &["checksum"]);
        assert_eq!(files(), 0);

        sandbox.write(BLOB, &weights);
        weights[70_000_000] ^= 1;
        fetch(&sandbox, &weights, true).expect(0, &["downloading"]);
        assert!(files() == 1 && std::fs::read(sandbox.path(BLOB)).unwrap() == weights);
    }
}
