"""On real captures: `compare` tells a slight blur from none and not one encoding from another, and `--leave-one-out`
puts a blurred frame last.

captures.py PRIQA DATA SCRATCH
"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

PRIQA, DATA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
CAPTURES = ["geometry/fox/images", "train/scenes/lund_street", "train/scenes/vrnerf_kitchen"]
VIEWS, SIDE = 7, 1024
ENCODING_NOISE = 0.005


def lines(folder: Path, arguments: str) -> list[dict]:
    output = subprocess.check_output([PRIQA, *arguments.split(), "--format", "jsonl", "--quiet"], cwd=folder)
    return [json.loads(line) for line in output.splitlines()]


def save(folder: Path, images: list[np.ndarray], extension: str = "png", *options: int) -> None:
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number}.{extension}"), image, options)


def check(capture: Path, folder: Path) -> list[str]:
    frames = [cv2.imread(str(file)) for file in sorted(capture.glob("*.jpg"))[: 2 * VIEWS]]
    scale = min(1, SIDE / max(frames[0].shape))
    frames = [cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for frame in frames]
    views, faults = frames[::2], []
    save(folder / "photos", frames[1::2])
    save(folder / "sharp", views)
    save(folder / "blurred", [cv2.GaussianBlur(view, (0, 0), 0.8) for view in views])
    save(folder / "jpeg95", views, "jpg", cv2.IMWRITE_JPEG_QUALITY, 95)
    save(folder / "jpeg90", views, "jpg", cv2.IMWRITE_JPEG_QUALITY, 90)
    for method in lines(folder, "compare sharp blurred jpeg95 jpeg90 -r photos")[1:]:
        name, (low, high) = method["method"], method["interval"]
        print(f"{capture} {name}: {method['difference']:+.4f} ({low:+.4f} to {high:+.4f}) over {method['views']} views")
        # Encoding must move the merit by less than the intervals allow for it. That they then hold 0 proves nothing.
        if not (high < 0 if name == "blurred" else abs(method["difference"]) < ENCODING_NOISE):
            faults.append(f"{capture}: {name}")

    blurred = VIEWS // 2
    save(
        folder / "capture",
        [*frames[:blurred], cv2.GaussianBlur(frames[blurred], (0, 0), 1.5), *frames[blurred + 1 : VIEWS]],
    )
    fidelities = [row["fidelity"] for row in lines(folder, "score capture -r capture --leave-one-out")]
    print(f"{capture}, with frame {blurred} blurred: fidelities {np.round(fidelities, 2)}")
    return faults + ([] if np.argmin(fidelities) == blurred else [f"{capture}: the blurred frame is not last"])


def main() -> None:
    faults = [fault for at, name in enumerate(CAPTURES) for fault in check(DATA / name, SCRATCH / f"capture{at}")]
    if faults:
        sys.exit("; ".join(faults))


if __name__ == "__main__":
    main()
