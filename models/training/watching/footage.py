"""Real footage as the classifier sees it: luma at 224x224."""

import csv
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

SIDE = 224
CAUSES = ["covered", "blurred", "moved", "degraded"]
# Nothing is fitted to these cameras.
HELD_OUT = {
    *("lapse_amos_1280x700", "lapse_amos_800x458", "lapse_amos_857x614", "lapse_amos_640x439", "lapse_building_site"),
    *("milan_skyline", "skyfinder_623", "hpwren_lyons_clouds", "hpwren_sun_masts"),
    *("city_road", "intel_store_aisle", "overhead_road", "pets09_vtest"),
    *("tamper_garden_turned", "tamper_office_covered", "tamper_road_panned"),
}


@dataclass
class Camera:
    name: str
    sound: np.ndarray
    references: np.ndarray
    # Frames with a real fault, and its cause.
    faulty: list[tuple[np.ndarray, int]]
    # Whether its frames are minutes apart, so that light and weather change.
    is_lapse: bool


def luma(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("L"))


def of_clip(folder: Path, row: dict[str, str]) -> Camera:
    scaling = f"format=rgb24,scale={SIDE}:{SIDE}:flags=bilinear"
    decoding = ["ffmpeg", "-v", "error", "-i", str(folder / row["file"]), "-vf", scaling, "-f", "rawvideo", "-"]
    colours = np.frombuffer(subprocess.check_output(decoding), np.uint8).reshape(-1, SIDE, SIDE, 3)
    frames = np.array([luma(Image.fromarray(own)) for own in colours])
    is_sound, faulty = np.ones(len(frames), bool), []
    for span, label in (entry.split(":") for entry in row["faults"].split(";") if entry):
        first, last = map(int, span.split("-"))
        is_sound[first : last + 1] = False
        faulty += [(own, CAUSES.index(label.split("|")[0])) for own in frames[first : last + 1] if label != "unsure"]
    references = frames[[int(number) for number in row["reference_frames"].split()]]
    return Camera(Path(row["file"]).stem, frames[is_sound], references, faulty, Fraction(row["fps"]) < 1)


def cameras(data: Path) -> list[Camera]:
    """Those of every `clips.csv` in the folders `cameras*`."""
    found = []
    for listing in sorted(data.glob("cameras*/clips.csv")):
        with listing.open(newline="") as file:
            found += [of_clip(listing.parent, row) for row in csv.DictReader(file)]
    return found


def stills(data: Path) -> np.ndarray:
    """Photos that stand in for more cameras."""
    files = [*sorted(data.glob("train/photos/*/*")), *sorted(data.glob("train/scenes/*/*"))[::5]]
    return np.array([luma(Image.open(file)) for file in files])
