//! `priqa model fetch`, against servers on this machine.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use crate::support::*;

const REPOSITORY: &str = "cache/models--facebook--dinov2-small";
const BLOB: &str = "blobs/ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";
const SNAPSHOT: &str = "snapshots/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors";

static WEIGHTS: LazyLock<Vec<u8>> = LazyLock::new(|| fs::read(MODEL.path().unwrap()).unwrap());

#[derive(Clone)]
enum Reply {
    /// A status and its headers, with no body.
    Says(String),
    /// The file from where it was asked for, and then the connection closes after this many bytes.
    Cut(usize),
    /// The same, but the connection stays open.
    Stalls(usize),
    /// All of the file, whatever was asked for.
    FromTheStart,
    Damaged,
    Whole,
}

fn says(text: &str) -> Reply {
    Reply::Says(text.into())
}

/// Gives each request the next reply, and then the last again and again.
struct Server {
    address: String,
    /// In lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

fn answer(stream: &mut TcpStream, request: &str, reply: &Reply) -> std::io::Result<()> {
    let asked = request.split_once("range: bytes=").map(|(_, rest)| rest.split('-').next().unwrap().parse().unwrap());
    let (start, len) = (asked.filter(|_| !matches!(reply, Reply::FromTheStart)).unwrap_or(0), WEIGHTS.len());
    let head = match reply {
        Reply::Says(text) => {
            return write!(stream, "HTTP/1.1 {text}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
        _ if start == 0 => "200 OK".into(),
        _ => format!("206 Partial Content\r\nContent-Range: bytes {start}-{}/{len}", len - 1),
    };
    write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", len - start)?;
    match reply {
        Reply::Cut(bytes) | Reply::Stalls(bytes) => stream.write_all(&WEIGHTS[start..][..*bytes]),
        Reply::Damaged => stream.write_all(b"?").and_then(|()| stream.write_all(&WEIGHTS[start + 1..])),
        _ => stream.write_all(&WEIGHTS[start..]),
    }
}

impl Server {
    fn new(replies: &[Reply]) -> Server {
        let (listener, replies) = (TcpListener::bind("127.0.0.1:0").unwrap(), replies.to_vec());
        let server = Server { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let (requests, mut held) = (server.requests.clone(), vec![]);
        std::thread::spawn(move || {
            for (number, mut stream) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let request = Vec::from_iter(lines).join("\n").to_lowercase();
                requests.lock().unwrap().push(request.clone());
                let reply = &replies[number.min(replies.len() - 1)];
                answer(&mut stream, &request, reply).ok();
                held.extend(matches!(reply, Reply::Stalls(_)).then_some(stream));
            }
        });
        server
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// The command, with none of this machine's settings.
    fn fetch(&self, sandbox: &Sandbox) -> Command {
        let mut command = sandbox.command(&["model", "fetch"]);
        command.env_clear().env("HOME", sandbox.path("home")).env("HF_HUB_CACHE", sandbox.path("cache"));
        command.env("HF_ENDPOINT", format!("http://{}/", self.address));
        command
    }
}

fn blobs(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.path(&format!("{REPOSITORY}/blobs"))).unwrap().count()
}

#[track_caller]
fn assert_is_cached(sandbox: &Sandbox) {
    let [blob, snapshot] = [BLOB, SNAPSHOT].map(|file| sandbox.path(&format!("{REPOSITORY}/{file}")));
    assert_eq!((snapshot.canonicalize().unwrap(), blobs(sandbox)), (blob.canonicalize().unwrap(), 1));
    assert!(fs::read(blob).unwrap() == *WEIGHTS);
}

#[test]
fn a_download_is_retried_and_resumed() {
    let replies =
        [says("429 Busy\r\nRetry-After: 0"), Reply::Cut(1000), Reply::Stalls(500), says("404 Gone"), Reply::Whole];
    let (sandbox, server) = (Sandbox::new(), Server::new(&replies));
    sandbox.write(&format!("{REPOSITORY}/blobs/.priqa-abcdef.partial"), "of the first release");
    let run = Run::of(server.fetch(&sandbox).env("HF_HUB_DOWNLOAD_TIMEOUT", "2"));
    run.expect(3, &["cannot download", "stalled", "404", "--model"]);
    Run::of(&mut server.fetch(&sandbox)).expect(0, &["downloading"]);
    assert_is_cached(&sandbox);
    let starts = server.requests().into_iter().map(|request| Some(request.split_once("bytes=")?.1[..4].to_owned()));
    assert_eq!(Vec::from_iter(starts.map(Option::unwrap_or_default)), ["", "", "1000", "1500", "1500"]);
    assert!(server.requests()[0].starts_with("get /facebook/dinov2-small/resolve/ed25f3a3"));

    fs::remove_dir_all(sandbox.path(&format!("{REPOSITORY}/snapshots"))).unwrap();
    Run::of(&mut server.fetch(&sandbox)).expect(0, &[]);
    assert_eq!(server.requests().len(), replies.len());
}

#[test]
fn only_a_whole_and_correct_download_is_kept() {
    let (sandbox, busy) = (Sandbox::new(), Server::new(&[says("503 Busy\r\nRetry-After: 0")]));
    Run::of(&mut busy.fetch(&sandbox)).expect(3, &["503"]);
    Run::of(&mut Server::new(&[says("429 Busy\r\nRetry-After: 9000")]).fetch(&sandbox)).expect(3, &["in 9000 s"]);
    Run::of(&mut Server::new(&[says("200 A portal")]).fetch(&sandbox)).expect(3, &["offers 0 bytes"]);
    Run::of(&mut Server::new(&[Reply::Damaged]).fetch(&sandbox)).expect(3, &["checksum"]);
    assert_eq!((busy.requests().len(), blobs(&sandbox)), (6, 0));

    for replies in [&[Reply::Whole][..], &[Reply::Cut(9), Reply::FromTheStart]] {
        for name in [BLOB.into(), format!("{BLOB}.incomplete")] {
            sandbox.write(&format!("{REPOSITORY}/{name}"), "damaged");
        }
        Run::of(&mut Server::new(replies).fetch(&sandbox)).expect(0, &[]);
        assert_is_cached(&sandbox);
    }
}

#[test]
fn secrets_reach_the_endpoint_and_nothing_else() {
    let (sandbox, storage) = (Sandbox::new(), Server::new(&[says("403 No")]));
    let elsewhere = storage.address.replace("127.0.0.1", "localhost");
    let server = Server::new(&[
        says("307 Moved\r\nLocation: /moved"),
        says(&format!("302 Moved\r\nLocation: http://{elsewhere}/")),
    ]);
    Run::of(server.fetch(&sandbox).env("HF_TOKEN", "s3cret\n")).expect(3, &["403", "HF_TOKEN"]);
    sandbox.write("home/hf/token", "s3cret\n");
    Run::of(server.fetch(&sandbox).env("HF_HOME", "~/hf").env_remove("HF_HUB_CACHE")).expect(3, &[]);
    assert!(sandbox.path("home/hf/hub").is_dir() && !sandbox.path("~").exists());
    assert_eq!(server.requests().iter().filter(|request| request.contains("authorization: bearer s3cret")).count(), 3);

    for endpoint in [format!("http://me:s3cret%21@{}", server.address), "me:s3cret@mirror".into()] {
        assert!(!Run::of(server.fetch(&sandbox).env("HF_ENDPOINT", endpoint)).expect(3, &[]).stderr.contains("s3cret"));
    }
    assert!(server.requests()[5].contains(&"Basic bWU6czNjcmV0IQ==".to_lowercase()));
    assert!(storage.requests().len() == 5 && !storage.requests().concat().contains("authorization"));
}

#[test]
fn a_refused_token_is_left_out() {
    let has_token =
        |server: &Server| Vec::from_iter(server.requests().iter().map(|sent| sent.contains("authorization")));
    for refusal in ["401 Expired", "403 Forbidden", "404 Not Found"] {
        let (sandbox, server) = (Sandbox::new(), Server::new(&[says(refusal), Reply::Cut(9), Reply::Whole]));
        Run::of(server.fetch(&sandbox).env("HF_TOKEN", "expired")).expect(0, &[]);
        assert_is_cached(&sandbox);
        assert_eq!(has_token(&server), [true, false, false], "{refusal}");
    }
    let (sandbox, server) = (Sandbox::new(), Server::new(&[Reply::Whole]));
    sandbox.write("home/.cache/huggingface/token", "two\nlines");
    Run::of(&mut server.fetch(&sandbox)).expect(0, &[]);
    assert_eq!(has_token(&server), [false]);

    // A limit on the token's requests is no reason to ask without it.
    let busy = Server::new(&[says("429 Busy\r\nRateLimit: \"resolvers\";r=0;t=8999")]);
    Run::of(busy.fetch(&Sandbox::new()).env("HF_TOKEN", "sound")).expect(3, &["in 9000 s"]);
    assert_eq!(has_token(&busy), [true]);
}

#[test]
fn the_wait_in_a_ratelimit_header_is_kept() {
    let busy = says("429 Busy\r\nRetry-After: 0\r\nRateLimit: \"api\";r=7;t=9000, \"resolvers\"; r=0; t=3");
    let (sandbox, server, start) = (Sandbox::new(), Server::new(&[busy, says("410 Gone")]), Instant::now());
    Run::of(&mut server.fetch(&sandbox)).expect(3, &["429", "410"]);
    assert!(start.elapsed().as_secs() >= 4 && server.requests().len() == 2, "{:?}", start.elapsed());
}

#[test]
fn proxies_and_the_offline_switch_are_obeyed() {
    let sandbox = Sandbox::new();
    let [server, proxy, general] = [(); 3].map(|()| Server::new(&[says("403 No")]));
    let [specific, all] = [&proxy, &general].map(|proxy| format!("http://me:s3cret@{}", proxy.address));
    let socks = all.replace("http", "socks5");
    for (variables, expected) in [
        (&[("HTTP_PROXY", &*specific), ("ALL_PROXY", &socks)][..], [0, 1, 0]),
        (&[("HTTPS_PROXY", &specific), ("all_proxy", &all)], [0, 1, 1]),
        (&[("HTTP_PROXY", &specific), ("NO_PROXY", "example.org, 127.0.0.1")], [1, 1, 1]),
        (&[("HTTP_PROXY", "s3cret://")], [1, 1, 1]),
        (&[("TRANSFORMERS_OFFLINE", "1")], [1, 1, 1]),
    ] {
        let run = Run::of(server.fetch(&sandbox).envs(variables.iter().copied())).expect(3, &[]);
        assert!(!run.stderr.contains("s3cret"), "{run:?}");
        assert_eq!([&server, &proxy, &general].map(|server| server.requests().len()), expected, "{variables:?}");
    }
}
