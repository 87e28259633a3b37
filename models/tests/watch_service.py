"""Run `priqa watch` against mosquitto, mediamtx and promtool on loopback, and stop and start them under it.

Usage: watch_service.py PRIQA FOLDER_WITH_MEDIAMTX_AND_FFMPEG_4 SCRATCH
"""

import getpass
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PRIQA, TOOLS, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
PHOTO = Path(__file__).absolute().parents[2] / "tests/data/clean.png"
PASSWORD = "s3cret-word"
PATIENCE = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


MQTT, MQTTS, RTSP, METRICS = (free_port() for _ in range(4))
LOGIN = ["-h", "127.0.0.1", "-p", str(MQTT), "-u", "me", "-P", PASSWORD]


@contextmanager
def running(*command: object, log: str = "other.log", path: str = "") -> Iterator[subprocess.Popen[bytes]]:
    environment = {**os.environ, "PATH": path + os.environ["PATH"]}
    with open(SCRATCH / log, "a") as file:
        process = subprocess.Popen([*map(str, command)], cwd=SCRATCH, env=environment, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"never {what}:\n{(SCRATCH / 'watch.log').read_text()}"
        time.sleep(0.2)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def retained(topic: str, *options: str) -> bytes:
    command = ["mosquitto_sub", *LOGIN, "-t", topic, "-W", "1", *(options or ["-C", "1", "-N"])]
    return subprocess.run(command, check=False, capture_output=True).stdout


def expect(topic: str, payload: str) -> None:
    eventually(f"{topic} = {payload}", lambda: retained(topic) == payload.encode())


def press(button: dict[str, str]) -> None:
    subprocess.run(["mosquitto_pub", *LOGIN, "-t", button["command_topic"], "-m", "PRESS"], check=True)


def metrics() -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", METRICS)
    connection.request("GET", "/metrics")
    return connection.getresponse().read()


def write_configs() -> None:
    def run(command: str) -> None:
        subprocess.run(command.split(), check=True, cwd=SCRATCH, capture_output=True)

    key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for authority in ("ca", "stranger"):
        run(f"openssl {key} -subj /CN={authority} -keyout {authority}.key -out {authority}.pem")
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key"
    run(f"openssl {key} -subj /CN=broker -keyout broker.key -out broker.pem {leaf}")
    run(f"mosquitto_passwd -b -c passwords me {PASSWORD}")
    (SCRATCH / "mosquitto.conf").write_text(
        f"user {getpass.getuser()}\npassword_file passwords\nlistener {MQTT} 127.0.0.1\n"
        f"listener {MQTTS} 127.0.0.1\ncertfile broker.pem\nkeyfile broker.key\n"
    )
    rights = [{"action": "publish"}, {"action": "read"}]
    server = {"rtspAddress": f"127.0.0.1:{RTSP}", "rtspTransports": ["tcp"], "paths": {"live": {}}}
    server |= {"authInternalUsers": [{"user": "me", "pass": PASSWORD, "permissions": rights}]}
    (SCRATCH / "mediamtx.yml").write_text(json.dumps(server | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)))
    (SCRATCH / "password").write_text(f"{PASSWORD}\n")
    (SCRATCH / "watch.toml").write_text(f"""
        password_file = "password"
        mqtt = "mqtts://me@127.0.0.1:{MQTTS}"
        mqtt_ca = "ca.pem"
        metrics = "127.0.0.1:{METRICS}"
        [[camera]]
        name = "front/door #1"
        source = "rtsp://me:{PASSWORD}@127.0.0.1:{RTSP}/live"
        references = [{json.dumps(str(PHOTO))}]
        """)


@contextmanager
def broker() -> Iterator[None]:
    with running("mosquitto", "-c", "mosquitto.conf"):
        eventually("a broker", lambda: listens(MQTTS))
        yield


@contextmanager
def camera(picture: str = "null") -> Iterator[None]:
    """With a key frame every 4 s."""
    source = ["ffmpeg", "-nostdin", "-re", "-loop", "1", "-framerate", "5", "-i", PHOTO]
    encoding = ["-vf", f"{picture},noise=alls=12:allf=t,format=yuv420p", "-g", "20", "-tune", "zerolatency"]
    output = ["-c:v", "libx264", "-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://me:{PASSWORD}@127.0.0.1:{RTSP}/live"]
    with running(TOOLS / "mediamtx", "mediamtx.yml", log="rtsp.log"):
        eventually("an RTSP server", lambda: listens(RTSP))
        started = (SCRATCH / "rtsp.log").read_text().count("publishing")
        with running(*source, *encoding, *output):
            eventually("a stream", lambda: (SCRATCH / "rtsp.log").read_text().count("publishing") > started)
            yield


def discovered() -> dict[str, dict[str, str]]:
    """Each entity by its component and its key, in the form that Home Assistant documents."""
    entities = {}
    for message in retained("homeassistant/#", "-v").decode().splitlines():
        topic, payload = message.split(" ", 1)
        assert re.fullmatch(r"homeassistant/\w+/[\w-]+(/\w+)?/config", topic, re.ASCII), topic
        _, component, _, *key, _ = topic.split("/")
        entities[key[0] if key else component] = json.loads(payload)
    assert {*entities} == {"binary_sensor", "sensor", "image", "button", "add", "undo", "snooze"}, entities
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)
    assert all(entity["device"]["identifiers"] and entity["name"] for entity in entities.values())
    assert PASSWORD not in json.dumps(entities)
    return entities


def a_day_of_mishaps() -> None:
    alarm = "priqa/front%2Fdoor %231/alarm"
    with running(PRIQA, "watch", "watch.toml", log="watch.log") as watcher:
        eventually("stalled", lambda: listens(METRICS) and b'cause="stalled"} 1' in metrics())
        subprocess.run(["promtool", "check", "metrics"], input=metrics(), check=True)
        with broker():
            with camera():
                expect(alarm, "none")
                entities = discovered()
                assert entities["sensor"]["state_topic"] == entities["binary_sensor"]["state_topic"] == alarm
                expect(entities["sensor"]["availability_topic"], "online")
            expect(alarm, "stalled")
        with camera("scroll=hpos=0.1"), broker():
            expect(alarm, "moved")
            assert retained(entities["image"]["image_topic"]).startswith(b"\xff\xd8")
            subprocess.run(["promtool", "check", "metrics"], input=metrics(), check=True)
            for button, outcome in [("add", "none"), ("undo", "moved"), ("button", "none"), ("undo", "moved")]:
                press(entities[button])
                expect(alarm, outcome)
            for button in ("snooze", "button"):
                press(entities[button])
                expect(alarm, "none")
            eventually("an accepted view", lambda: any(SCRATCH.glob("state/cameras/*/views-*/1-accept.png")))
            decoders = subprocess.check_output(["ps", "-ww", "-o", "args", "--ppid", str(watcher.pid)], text=True)
            assert "ffmpeg" in decoders and PASSWORD not in decoders, decoders
            watcher.terminate()
            assert watcher.wait(PATIENCE) == 0
            expect("priqa/status", "offline")
    assert PASSWORD not in (SCRATCH / "watch.log").read_text()


def an_old_ffmpeg_and_an_unknown_authority() -> None:
    """The accepted scene is kept, and waiting for a key frame is no stall."""
    config, log = SCRATCH / "watch.toml", SCRATCH / "watch.log"
    config.write_text(config.read_text().replace("ca.pem", "stranger.pem"))
    log.write_text("")
    # It holds the snooze, which would hide any alarm.
    next(SCRATCH.glob("state/cameras/*/alarm.json")).unlink()
    with camera("scroll=hpos=0.1"), broker(), running(PRIQA, "watch", config, log=log.name, path=f"{TOOLS}:"):
        eventually("a line and a refusal", lambda: "{" in log.read_text() and "certificate" in log.read_text())
        assert [json.loads(line)["alarm"] for line in log.read_text().splitlines() if line[0] == "{"] == [None]
        assert retained("priqa/#") == b""


if __name__ == "__main__":
    (SCRATCH / "watch.log").touch()
    write_configs()
    a_day_of_mishaps()
    an_old_ffmpeg_and_an_unknown_authority()
    print("the service came through")
