"""Have `priqa watch` read snapshots, MJPEG, HLS and files from a server on loopback, without an alarm or a leak.

Usage: watch_sources.py PRIQA SCRATCH
"""

import base64
import contextlib
import hashlib
import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

import cv2
import numpy as np

PRIQA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
PHOTO = Path(__file__).absolute().parents[2] / "tests/data/clean.png"
PASSWORD = "s3cret 'w@rd/#%41"
SECONDS, SEGMENT_SECONDS = 24, 6
PIXELS, START = cv2.imread(str(PHOTO)), time.monotonic()
is_covered = threading.Event()


def picture():
    noise = np.random.default_rng().normal(0, 3, PIXELS.shape)
    return cv2.imencode(".jpg", (PIXELS * (not is_covered.is_set()) + noise).clip(0, 255).astype(np.uint8))[1].tobytes()


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Camera(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def challenge(self):
        """None if the request may pass. A nonce lasts five seconds."""
        scheme, _, proof = self.headers.get("Authorization", "").partition(" ")
        if "/basic/" in self.path:
            return None if proof == base64.b64encode(f"me:{PASSWORD}".encode()).decode() else 'Basic realm="camera"'
        nonce, given = (
            str(int(time.monotonic()) // 5),
            parse_keqv_list(parse_http_list(proof)) if scheme == "Digest" else {},
        )
        counts = [given.get(name, "") for name in ("nc", "cnonce", "qop")]
        is_right = given.get("response") == md5(md5("me", "camera", PASSWORD), nonce, *counts, md5("GET", self.path))
        return None if is_right or "/open/" in self.path else f'Digest realm="camera", qop="auth", nonce="{nonce}"'

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        if challenge := self.challenge():
            self.answer(401, WWW_Authenticate=challenge, Content_Length="0")
        elif name.startswith("still"):
            self.answer(200, picture(), Content_Type="image/jpeg")
        elif name == "mjpeg":
            self.answer(200, Content_Type="multipart/x-mixed-replace; boundary=frame")
            with contextlib.suppress(OSError):
                while jpeg := picture():
                    self.wfile.write(
                        b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                    )
                    time.sleep(1)
        elif name == "live.m3u8":
            first = int(time.monotonic() - START) // SEGMENT_SECONDS
            lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{SEGMENT_SECONDS}", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
            lines += [f"#EXTINF:{SEGMENT_SECONDS},\n{number}.ts" for number in range(first, first + 3)]
            self.answer(200, "\n".join([*lines, ""]).encode(), Content_Type="application/vnd.apple.mpegurl")
        else:
            segment = (SCRATCH / name).read_bytes()
            self.answer(200, segment, Content_Type="video/mp2t", Content_Length=str(len(segment)))


def write_clips():
    source = [
        "ffmpeg",
        "-y",
        "-v",
        "error",
        "-loop",
        "1",
        "-framerate",
        "2",
        "-i",
        PHOTO,
        "-vf",
        "noise=alls=12:allf=t,format=yuv420p",
    ]
    segments = [
        "-t",
        "90",
        "-g",
        "2",
        "-preset",
        "ultrafast",
        "-c:v",
        "libx264",
        "-f",
        "segment",
        "-segment_time",
        str(SEGMENT_SECONDS),
        "%d.ts",
    ]
    for output in (segments, ["-t", "2", "clip.mp4"]):
        subprocess.run([*source, *output], cwd=SCRATCH, check=True)


def command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield file.read_bytes()


def main():
    write_clips()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host = f"127.0.0.1:{server.server_port}"
    live = {
        f"{way}/{name}": f"http://me@{host}/{way}/{name}"
        for way in ("basic", "digest")
        for name in ("still?n=1", "mjpeg")
    }
    live |= {"open/mjpeg": f"http://{host}/open/mjpeg"}
    recorded = {
        "hls": f"http://me@{host}/basic/live.m3u8",
        "open/hls": f"http://{host}/open/live.m3u8",
        "file": "clip.mp4",
    }
    (SCRATCH / "password").write_text(f"{PASSWORD}\r\n")
    with open(SCRATCH / "sources.toml", "w") as file:
        for name, source in (live | recorded | {"refused": f"http://me:s3cret-old@{host}/digest/still"}).items():
            print(f"[[camera]]\nname = '{name}'\nsource = '{source}'\nreferences = ['{PHOTO}']", file=file)
            print("password_file = 'password'" * ("me@" in source), file=file)

    def alarms(camera):
        lines = map(json.loads, (SCRATCH / "lines").read_text().splitlines())
        return [line["alarm"] for line in lines if line["camera"] == camera]

    with open(SCRATCH / "lines", "w") as lines, open(SCRATCH / "log", "w") as log:
        watcher = subprocess.Popen([PRIQA, "watch", SCRATCH / "sources.toml"], stdout=lines, stderr=log)
    try:
        time.sleep(SECONDS)
        decoders = [line for line in command_lines() if line.startswith(b"ffmpeg") and b"yuv4mpegpipe" in line]
        assert sum(b"concat" in line for line in decoders) >= 3 and not any(b"s3cret" in line for line in decoders), (
            decoders
        )
        is_covered.set()
        deadline = time.monotonic() + 20
        while any(alarms(camera)[-1:] != ["covered"] for camera in live) and time.monotonic() < deadline:
            time.sleep(0.3)
    finally:
        watcher.terminate()
        watcher.wait()
    seen, log = {camera: alarms(camera) for camera in [*live, *recorded, "refused"]}, (SCRATCH / "log").read_text()
    expected = {camera: [None, "covered"] for camera in live} | {camera: [None] for camera in recorded}
    assert seen == expected | {"refused": ["stalled"]}, (seen, log)
    assert len(log.splitlines()) == 1 and "refused: the server answers 401" in log and "s3cret" not in log, log
    print("every source came through")


if __name__ == "__main__":
    main()
