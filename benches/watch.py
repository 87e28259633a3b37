"""Measure what `--lazy` saves, and the load and memory of `priqa watch`.

Usage: watch.py PRIQA VIDEO      (a sound camera with people walking through; needs ffmpeg, and PRIQA_MODEL)
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PRIQA, VIDEO = os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2])
CAMERAS = 8
SECONDS = 60
MANY_FRAMES = 100_000


def ffmpeg(*options: object) -> list[str]:
    return ["ffmpeg", "-nostdin", "-v", "error", *map(str, options)]


def status(process: int) -> tuple[float, float, float]:
    """A process's own CPU seconds, and its resident megabytes now and at their peak."""
    ticks = sum(map(int, Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[11:13]))
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    now, peak = (int(fields[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
    return ticks / os.sysconf("SC_CLK_TCK"), now, peak


def lazy_share() -> None:
    seconds = []
    for options in ([], ["--lazy", "--learn"]):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [PRIQA, "stream", "clip.y4m", "-r", "reference.png", "--threads", "1", *options]
        lines = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        scored = sum(line["scored"] for line in lines)
        print(f"stream {' '.join(options):15}{seconds[-1]:.2f} s of CPU; {scored} of {len(lines)} frames scored")
    print(f"lazy over eager: {seconds[1] / seconds[0]:.3f}")


def load() -> None:
    cameras = (
        f'[[camera]]\nname = "{n}"\nsource = "clip.y4m"\nreferences = ["reference.png"]\n' for n in range(CAMERAS)
    )
    Path("watch.toml").write_text("".join(cameras))
    with subprocess.Popen([PRIQA, "watch", "watch.toml"], stdout=subprocess.PIPE) as watcher:
        time.sleep(SECONDS)
        seconds, now, peak = status(watcher.pid)
        watcher.terminate()
        lines = watcher.communicate()[0].splitlines()
    assert [json.loads(line)["alarm"] for line in lines] == [None] * CAMERAS, lines
    print(f"{CAMERAS} cameras: {seconds / SECONDS:.3f} of a core with the start; {now:.0f} MB, peak {peak:.0f} MB")


def flatness() -> None:
    """With a fault in every 1,000 frames, each of which saves evidence."""
    picture = "scale=320:180,drawbox=t=fill:enable='gt(mod(n,1000),900)'"
    subprocess.run(
        ffmpeg("-stream_loop", "-1", "-i", "clip.y4m", "-vf", picture, "-frames:v", 1000, "small.y4m"), check=True
    )
    command = ffmpeg("-readrate", 300, "-stream_loop", "-1", "-i", "small.y4m", "-f", "yuv4mpegpipe", "-")
    keys = f'command = {json.dumps(command)}\nfps = 1000\nalarm_after = 0.02\nreferences = ["reference.png"]'
    Path("watch.toml").write_text(f'evidence_mb = 2\n[[camera]]\nname = "fast"\n{keys}\n')
    with subprocess.Popen([PRIQA, "watch", "watch.toml"], stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout
        marks = [MANY_FRAMES // 10, MANY_FRAMES // 2, MANY_FRAMES]
        while marks:
            if (json.loads(watcher.stdout.readline())["frame"] or 0) >= marks[0]:
                print(f"after {marks.pop(0)} frames: {status(watcher.pid)[1]:.1f} MB")
        watcher.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        clip = ["-stream_loop", "-1", "-i", VIDEO, "-vf", "fps=2,scale=1280:720", "-pix_fmt", "yuv420p"]
        subprocess.run(ffmpeg(*clip, "-frames:v", 600, "clip.y4m"), check=True)
        subprocess.run(ffmpeg("-i", "clip.y4m", "-frames:v", 1, "reference.png"), check=True)
        lazy_share()
        load()
        flatness()
