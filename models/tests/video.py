"""Scores videos, and requires the rows of the same frames as images, and the pictures that a player shows.

video.py PRIQA SCRATCH [FOLDER]

FOLDER holds another version of ffmpeg for priqa to use.
"""

import itertools
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

PRIQA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:3])
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([*sys.argv[3:], os.environ["PATH"]])}
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# As an argument of ffmpeg, this name would be a protocol.
CLIP, FRAMES = "concat:my clip.MKV", 6
H264 = ["-c:v", "libx264", "-crf", 8]
PHOTO = ["-r", EXAMPLES / "reference.png"]


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-y", "-v", "error", *map(str, arguments)], check=True, cwd=SCRATCH)


def priqa(*arguments: object, code: int = 0) -> tuple[list[dict], str]:
    command = [PRIQA, *map(str, arguments), "--format", "jsonl"]
    run = subprocess.run(command, check=False, cwd=SCRATCH, env=ENVIRONMENT, capture_output=True, text=True)
    assert run.returncode == code, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()], run.stderr


def check_rows() -> None:
    (SCRATCH / "frames").mkdir()
    pan = ["-vf", "crop=300:220:10*n:0", "-frames:v", FRAMES, "-start_number", 0]
    ffmpeg("-loop", 1, "-i", EXAMPLES / "query.png", *pan, "frames/%06d.png")
    # Lossless, and with ever longer gaps between its frames.
    ffmpeg("-i", "frames/%06d.png", "-vf", "setpts=N*N*3", "-vsync", "vfr", "-c:v", "ffv1", f"file:{CLIP}")
    ffmpeg("-i", "frames/%06d.png", "-pix_fmt", "yuv420p", "-crf", 40, "lossy.mp4")

    images, _ = priqa("score", "frames", *PHOTO)
    job = ["score", CLIP, *PHOTO, "--truth", "frames", "--masks", "3dgrut"]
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

    methods, _ = priqa("compare", CLIP, "lossy.mp4", "frames", *PHOTO)
    assert methods[1]["views"] == FRAMES and methods[1]["interval"][1] < 0 and methods[2]["difference"] == 0

    whole = (SCRATCH / CLIP).read_bytes()
    (SCRATCH / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (SCRATCH / "text.mp4").write_text("text")
    rows, messages = priqa("score", "cut.mkv", "text.mp4", "missing.mov", *PHOTO, "--fast", code=3)
    assert rows[0]["status"] == "ok" and [row["status"] for row in rows[-3:]] == 3 * ["error"]
    assert "cut.mkv: it is damaged" in messages and "text.mp4: ffmpeg cannot read it" in messages, messages

    shutil.copy(SCRATCH / "lossy.mp4", SCRATCH / CLIP)
    assert "finished earlier" not in priqa(*job, "-o", "out", "--resume")[1]
    print("videos give the rows of their frames")


def picture(path: Path | str) -> np.ndarray:
    return np.asarray(Image.open(SCRATCH / path).convert("RGB"), float)


def frames_of(*videos: str) -> list[list[np.ndarray]]:
    """The frames of each video, as priqa saw them."""
    shutil.rmtree(SCRATCH / "seen", ignore_errors=True)
    rows, _ = priqa("score", *videos, *PHOTO, "--fast", "-o", "seen")
    own_rows = ([row for row in rows if Path(row["query"]).parent.name == video] for video in videos)
    return [[picture(f"seen/video_frame/{row['output']}.png") for row in own] for own in own_rows]


def assert_alike(name: str, seen: np.ndarray, truth: np.ndarray, tolerance: float) -> None:
    """`tolerance` is a mean error in grey levels."""
    assert seen.shape == truth.shape, (name, seen.shape, truth.shape)
    error = np.abs(seen - truth).mean()
    print(f"{name}: mean error {error:.1f}")
    assert error < tolerance, name


def colours(width: int, height: int) -> str:
    """Strong and smooth, so that a wrong matrix costs over 5 grey levels and halved chroma next to none."""
    few = Image.fromarray(np.random.default_rng(0).integers(30, 225, (4, 5, 3), dtype=np.uint8))
    few.resize((width, height), Image.Resampling.BILINEAR).save(SCRATCH / f"{width}x{height}.png")
    return f"{width}x{height}.png"


def encode(source: str, video: str, *options: object, frames: int = 1, matrix: str = "bt601") -> str:
    """Its samples have that matrix, but only `options` can say so."""
    raw = ["-pix_fmt", "yuv420p", "-f", "rawvideo"]
    levels = "full" if "pc" in options else "limited"
    scale = f"scale=out_color_matrix={matrix}:out_range={levels}"
    ffmpeg("-loop", 1, "-i", source, "-vf", scale, "-frames:v", frames, *raw, "samples")
    height, width, _ = picture(source).shape
    ffmpeg(*raw, "-s", f"{width}x{height}", *options, "-i", "samples", *([] if "y4m" in video else H264), video)
    return video


def joined(video: str, *parts: str) -> str:
    (SCRATCH / video).write_bytes(b"".join((SCRATCH / part).read_bytes() for part in parts))
    return video


def check_sizes() -> None:
    """A change of size and shape, and then one to HD and back, which changes the matrix too."""
    wide, tall, hd = colours(320, 200), colours(180, 260), colours(1280, 720)
    parts = [encode(wide, "wide.ts", frames=6), encode(tall, "tall.ts", frames=6)]
    videos = [joined("two.ts", *parts), joined("three.ts", parts[1], encode(hd, "hd.ts", matrix="bt709"), parts[0])]
    for video, seen, truths in zip(
        videos, frames_of(*videos), [6 * [wide] + 6 * [tall], 6 * [tall] + [hd] + 6 * [wide]], strict=True
    ):
        for frame, truth in zip(seen, truths, strict=True):
            assert_alike(f"{video}, {truth}", frame, picture(truth), 2.5)


def check_order() -> None:
    """Each frame of a pan is in its place, also where the decoder holds one back at the change of size."""
    photo, sizes = picture(EXAMPLES / "query.png"), [(300, 220), (160, 240)]
    truths = [photo[:height, 10 * n :][:, :width] for width, height in sizes for n in range(6)]
    for codec, b_frames in [("libx264", 2), ("mpeg2video", 0), ("mpeg2video", 2), ("mpeg4", 2)]:
        for width, height in sizes:
            pan = ["-vf", f"crop={width}:{height}:10*n:0", "-frames:v", 6, "-pix_fmt", "yuv420p"]
            coding = ["-c:v", codec, "-bf", b_frames, "-qmin", 2, "-qmax", 2]
            ffmpeg("-loop", 1, "-i", EXAMPLES / "query.png", *pan, *coding, f"{width}.ts")
        [seen] = frames_of(joined("pan.ts", *(f"{width}.ts" for width, _ in sizes)))
        for frame, truth in zip(seen, truths, strict=True):
            assert_alike(f"{codec} with {b_frames} B-frames", frame, truth, 5)


def check_matrices() -> None:
    sd, hd = colours(720, 576), colours(1280, 720)
    cases = {
        encode(sd, "sd.mp4"): sd,
        encode(sd, "sd-y4m.y4m"): sd,
        encode(hd, "hd.mp4", matrix="bt709"): hd,
        encode(hd, "hd-y4m.y4m", matrix="bt709"): hd,
        encode(hd, "hd-full.mp4", "-color_range", "pc", matrix="bt709"): hd,
        encode(hd, "hd-full-y4m.y4m", "-color_range", "pc", matrix="bt709"): hd,
        encode(hd, "hd-601.mp4", "-colorspace", "smpte170m"): hd,
        encode(sd, "sd-709.mp4", "-colorspace", "bt709", matrix="bt709"): sd,
    }
    ffmpeg("-i", hd, "-pix_fmt", "yuvj420p", "-c:v", "mjpeg", "-q:v", 1, "jpeg.avi")
    cases["jpeg.avi"] = hd
    for (video, truth), [seen] in zip(cases.items(), frames_of(*cases), strict=True):
        assert_alike(video, seen, picture(truth), 2.5)


def hdr_video(video: str, sdr: np.ndarray, transfer: str, white: float) -> str:
    """An SDR picture with its white at that many nits, by the formulas of ITU-R BT.2087 and BT.2100."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    weights = np.array([0.2627, 0.6780, 0.0593])
    linear = np.where(sdr <= 10, sdr / 255 / 12.92, ((sdr / 255 + 0.055) / 1.055) ** 2.4)
    nits = white * linear @ to_bt2020.T + 1e-9
    if transfer == "smpte2084":
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * ((nits / 1000) @ weights)[..., None] ** (-1 / 6)
        logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)
    luma = signal @ weights
    planes = [64 + 876 * luma, *(512 + 896 * (signal[..., c] - luma) / (2 - 2 * weights[c]) for c in (2, 0))]
    np.round(planes).astype("<u2").tofile(SCRATCH / "samples")
    raw = ["-f", "rawvideo", "-pix_fmt", "yuv444p10le", "-s", f"{sdr.shape[1]}x{sdr.shape[0]}", "-i", "samples"]
    tags = ["-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", transfer]
    ffmpeg(*raw, "-pix_fmt", "yuv420p10le", "-c:v", "libx265", "-x265-params", "crf=4:log-level=none", *tags, video)
    return video


def as_from_a_phone(source: str, video: str, dolby_profile: int) -> str:
    """Gives an MP4 file, whose index is at its end, a clockwise quarter turn and a Dolby Vision record."""
    data = bytearray((SCRATCH / source).read_bytes())
    index = data.rindex(b"moov")
    struct.pack_into(">9i", data, data.index(b"tkhd", index) + 44, 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    record = struct.pack(">I4sBBHB19x", 32, b"dvvC", 1, 0, dolby_profile << 9 | 4 << 3 | 0b101, 4 << 4)
    for box in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"hev1"]:
        start = data.index(box, index) - 4
        [length] = struct.unpack_from(">I", data, start)
        struct.pack_into(">I", data, start, length + len(record))
    data[start + length : start + length] = record
    (SCRATCH / video).write_bytes(data)
    return video


def check_hdr() -> None:
    sdr = picture(EXAMPLES / "query.png")
    kinds = itertools.product(["arib-std-b67", "smpte2084"], [100, 203])
    videos = [hdr_video(f"{transfer}-{white}.mp4", sdr, transfer, white) for transfer, white in kinds]
    videos.append(as_from_a_phone(hdr_video("lying.mp4", np.rot90(sdr), "arib-std-b67", 203), "phone.mp4", 8))
    for video, [seen] in zip(videos, frames_of(*videos), strict=True):
        assert_alike(video, seen, sdr, 4)
    (still, *rows), _ = priqa("score", EXAMPLES / "query.png", *videos, *PHOTO)
    for row, measure in itertools.product(rows, ["score", "fidelity"]):
        assert abs(row[measure] - still[measure]) < 0.02, (row, still)

    parts = [hdr_video("large.ts", sdr, "smpte2084", 203), hdr_video("small.ts", sdr[:200, :180], "smpte2084", 203)]
    [[large, again]] = frames_of(joined("mixed.ts", *parts))
    assert_alike("HDR before a change of size", large, sdr, 4)
    assert_alike("HDR after it", again, sdr[:200, :180], 4)


def check_dolby_vision_5() -> None:
    """ffmpeg tells of the profile from version 4.3 on."""
    video = as_from_a_phone(hdr_video("plain.mp4", picture(EXAMPLES / "query.png"), "smpte2084", 203), "five.mp4", 5)
    _, messages = priqa("score", video, *PHOTO, "--fast", code=3)
    assert "five.mp4: its colours are in Dolby Vision profile 5" in messages, messages


def check_broadcast() -> None:
    """Pixels that are not square, and frames of two fields."""
    wide = colours(320, 200)
    ffmpeg("-i", wide, "-vf", "scale=240:200,setsar=4/3", "-pix_fmt", "yuv420p", "-crf", 8, "anamorphic.mp4")
    photo = picture(EXAMPLES / "query.png")[:240]
    woven = photo[:, :352].copy()
    woven[1::2] = photo[1::2, 12:364]
    Image.fromarray(woven.astype(np.uint8)).save(SCRATCH / "woven.png")
    fields = ["-vf", "scale=interl=1,setfield=tff", "-flags", "+ildct", "-pix_fmt", "yuv420p", "-crf", 4]
    ffmpeg("-i", "woven.png", *fields, "interlaced.mp4")
    [stretched], [interlaced] = frames_of("anamorphic.mp4", "interlaced.mp4")
    assert_alike("anamorphic", stretched, picture(wide), 2.5)
    assert_alike("interlaced", interlaced, photo[:, :352], np.abs(woven - photo[:, :352]).mean() / 2)


if __name__ == "__main__":
    for check in [
        check_rows,
        check_sizes,
        check_order,
        check_matrices,
        check_hdr,
        check_broadcast,
        check_dolby_vision_5,
    ]:
        check()
