"""Scores videos, and requires the rows of the same frames as images.

video.py PRIQA SCRATCH
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

PRIQA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# As an argument of ffmpeg, this name would be a protocol.
CLIP, FRAMES = "concat:my clip.MKV", 6


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True, cwd=SCRATCH)


def priqa(*arguments: object, code: int = 0) -> tuple[list[dict], str]:
    command = [PRIQA, *map(str, arguments), "--format", "jsonl"]
    run = subprocess.run(command, check=False, cwd=SCRATCH, capture_output=True, text=True)
    assert run.returncode == code, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()], run.stderr


def main() -> None:
    (SCRATCH / "frames").mkdir()
    pan = ["-vf", "crop=300:220:10*n:0", "-frames:v", FRAMES, "-start_number", 0]
    ffmpeg("-loop", 1, "-i", EXAMPLES / "query.png", *pan, "frames/%06d.png")
    # Lossless, and with ever longer gaps between its frames.
    ffmpeg("-i", "frames/%06d.png", "-vf", "setpts=N*N*3", "-vsync", "vfr", "-c:v", "ffv1", f"file:{CLIP}")
    ffmpeg("-i", "frames/%06d.png", "-pix_fmt", "yuv420p", "-crf", 40, "lossy.mp4")
    photo = ["-r", EXAMPLES / "reference.png"]

    images, _ = priqa("score", "frames", *photo)
    job = ["score", CLIP, *photo, "--truth", "frames", "--masks", "3dgrut"]
    rows, _ = priqa(*job, "-o", "out", "--report", "report.html", "--export", "set")
    assert [row["frame"] for row in rows] == list(range(FRAMES)) and all(row["psnr"] == 100 for row in rows)
    assert [row["fidelity"] for row in rows] == [row["fidelity"] for row in images]
    assert len(list((SCRATCH / "set/images").iterdir())) == 2 * (FRAMES + 1)

    (SCRATCH / f"out/heatmap/{rows[4]['output']}.png").unlink()
    resumed, messages = priqa(*job, "-o", "out", "--resume")
    assert resumed == rows and f"{FRAMES - 1} of them finished earlier" in messages
    for shard in range(2):
        priqa(*job, "-o", "shards", "--shard", f"{shard}/2")
    merged, messages = priqa("merge", "shards", "--report", "merged.html")
    assert merged == rows and "lacks" not in messages

    methods, _ = priqa("compare", CLIP, "lossy.mp4", "frames", *photo)
    assert methods[1]["views"] == FRAMES and methods[1]["interval"][1] < 0 and methods[2]["difference"] == 0

    whole = (SCRATCH / CLIP).read_bytes()
    (SCRATCH / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (SCRATCH / "text.mp4").write_text("text")
    rows, messages = priqa("score", "cut.mkv", "text.mp4", "missing.mov", *photo, "--fast", code=3)
    assert rows[0]["status"] == "ok" and [row["status"] for row in rows[-3:]] == 3 * ["error"]
    assert "cut.mkv: it is damaged" in messages and "text.mp4: ffmpeg cannot read it" in messages, messages

    shutil.copy(SCRATCH / "lossy.mp4", SCRATCH / CLIP)
    assert "finished earlier" not in priqa(*job, "-o", "out", "--resume")[1]
    print("videos give the rows of their frames")


if __name__ == "__main__":
    main()
