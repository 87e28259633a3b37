"""Whether `priqa check` takes as long a frame for a long capture as for a short one, and in how much memory.

check.py PRIQA PHOTO [FRAMES...]     PHOTO is enlarged, and a camera drifts over it at 1080p
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image


def main() -> None:
    priqa, photo, *counts = sys.argv[1:]
    scene = Image.open(photo).convert("RGB").resize((4000, 3000))
    with tempfile.TemporaryDirectory() as folder:
        done = 0
        for count in map(int, counts or ["100", "1000"]):
            for number in range(done, count):
                left, top = int(1040 + 1000 * np.sin(0.11 * number)), int(960 + 900 * np.sin(0.037 * number))
                scene.crop((left, top, left + 1920, top + 1080)).save(Path(folder, f"{number:05}.jpg"), quality=90)
            done, start = count, time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([priqa, "check", folder], stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit(f"priqa ended with the status {status}")
            seconds = time.perf_counter() - start
            print(f"{count} frames: {1e3 * seconds / count:.0f} ms a frame, {usage.ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
