"""Count the alarms of `priqa stream` on real footage: as it is, from a day reference alone, and with planted faults."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from camera_footage import FAULTS, Clip, planted, read_clips, starts
from requirements import at_least, at_most, hold

REQUIREMENTS = {
    "videos": at_most(0),
    "time-lapses": at_most(0.02),
    "nights from a day reference": at_most(0.02),
    "quiet": at_least(0.85),
    "fog": at_most(0.05),
    "real faults named": at_least(1),
    "planted faults found": at_least(0.95),
    "planted faults named": at_least(0.9),
}


def alarms(command: list[str], clip: Clip, frames: list[np.ndarray], references: list[int]) -> list[str | None]:
    height, width = frames[0].shape[:2]
    options = ["--pixel-format", "bgr24", "--frame-size", f"{width}x{height}", "--fps", str(clip.rate)]
    with tempfile.TemporaryDirectory() as folder:
        for frame in references:
            cv2.imwrite(f"{folder}/{frame}.bmp", clip.frames[frame])
            options += ["-r", f"{folder}/{frame}.bmp"]
        np.stack(frames).tofile(f"{folder}/frames")
        output = subprocess.check_output([*command, *options, f"{folder}/frames"])
    raised = [line["alarm"] for line in map(json.loads, output.splitlines()) if line["frame"] is not None]
    assert len(raised) == len(frames)
    return raised


def false_share(clip: Clip, raised: list[str | None]) -> float:
    is_sound = [all(not first <= at <= last + 1 for first, last, _ in clip.faults) for at in range(len(raised))]
    return statistics.mean(alarm is not None for alarm, sound in zip(raised, is_sound, strict=True) if sound)


def count_real_faults(clip: Clip, raised: list[str | None], count: Counter[str]) -> None:
    for first, last, label in clip.faults:
        if label != "unsure" and last - first >= max(4 * clip.rate, 2):
            causes = [alarm for alarm in raised[first : last + 1] if alarm]
            count.update(all=1, found=bool(causes), named=bool(causes) and causes[-1] in label.split("|"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("priqa")
    parser.add_argument("clips", type=Path, help="a folder with clips.csv")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="plant only every Nth fault")
    parser.add_argument("--options", default="--lazy --learn", help="of priqa stream")
    options = parser.parse_args()
    command = [options.priqa, "stream", "--threads", "1", *options.options.split()]

    false: dict[str, list[float]] = {"videos": [], "time-lapses": [], "nights from a day reference": []}
    counts: dict[str, Counter[str]] = {name: Counter() for name in ["real", *FAULTS]}
    quiet, turn = [], 0
    for clip in read_clips(options.clips):
        raised = alarms(command, clip, clip.frames, clip.references)
        false["time-lapses" if clip.is_lapse else "videos"].append(false_share(clip, raised))
        count_real_faults(clip, raised, counts["real"])
        if all(label == "unsure" for _, _, label in clip.faults):
            quiet.append(false_share(clip, raised) == 0)
        if len(clip.references) > 1:
            raised = alarms(command, clip, clip.frames, clip.references[:1])
            false["nights from a day reference"].append(false_share(clip, raised))
        for start, kind in ((start, kind) for start in starts(clip) for kind in FAULTS):
            if (turn := turn + 1) % options.every == 0:
                # The last frame counts, so a fault that was learnt is a miss.
                last = alarms(command, clip, planted(clip, kind, start, options.seed), clip.references)[-1]
                counts[kind].update(all=1, found=last is not None, named=last in FAULTS[kind][1])
                if last not in (FAULTS[kind][1] or {None}):
                    print(f"{clip.name}, {kind} from frame {start}: {last}")

    means = {name: statistics.mean(shares) for name, shares in false.items()}
    for name, count in counts.items():
        print(f"{name:13} {count['all']:3} clips, {count['found']:3} alarms, {count['named']:3} rightly named")
    real, faults = counts["real"], sum((counts[kind] for kind in FAULTS if FAULTS[kind][1]), Counter[str]())
    shares = {
        "quiet": statistics.mean(quiet),
        "fog": counts["fog"]["found"] / counts["fog"]["all"],
        "real faults named": real["named"] / real["all"],
    }
    shares |= {f"planted faults {what}": faults[what] / faults["all"] for what in ("found", "named")}
    hold(means | shares, REQUIREMENTS)


if __name__ == "__main__":
    main()
