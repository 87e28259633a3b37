"""Makes the runs whose reports are checked: made-up rows grown from a real one, and a real comparison."""

import hashlib
import json
import random
import subprocess
from pathlib import Path

from PIL import Image, ImageFilter

MARKUP = "<img src=x onerror=alert(1)><!--.png"
WARNING = "a long warning about " + "/a/path/without/any/space" * 8
SIZE = (96, 54)
# The levels of every made-up map's left and right half.
MAPS = {"quality_map": (250, 130), "fidelity_map": (130, 250)}
# Four rows make a viewpoint. These rows differ from the rest; like those of version 0.1, none explains its defect.
SPECIAL = {
    0: {"score": 0.601234, "fidelity": 0.9},
    1: {"score": 0.99, "fidelity": 0.6006},
    7: {"query": MARKUP},
    8: {"score": 0.9, "fidelity": 0.95},
    9: {"score": 0.7, "fidelity": 0.95, "query": "two words.png", "warning": WARNING},
    10: {"score": 0.901, "fidelity": 0.95},
    11: {"score": 0.99, "fidelity": 0.99, "wrong_pose": True},
    12: {"status": "no_overlap"},
    13: {"near_copy": True},
    14: {"thumbnail": True},
    15: {"status": "error", "error": "it is cut short", "score": None, "fidelity": None, "regions": []},
}
UNJUDGED = range(11, 16)
# The worst first, and two that hardly differ.
BLURS = {"blurred": 4, "good": 0.3, "sharp": 0}
VIEWS = 3


def real_row(source):
    return json.loads((source / "results.jsonl").read_text().splitlines()[2])


def inputs(record, row):
    """The digest by which a merge knows that a row belongs to its run."""
    shared, own = ([text for file in it["files"] for text in (file["path"], file["digest"])] for it in (record, row))
    texts = [*shared, row["query"], row["viewpoint"], *own]
    return hashlib.sha256("".join(f"{text}\0" for text in texts).encode()).hexdigest()[:16]


def write_shared_pictures(source, row, folder):
    for kind in [*MAPS, "masks"]:
        (folder / kind).mkdir(parents=True)
    for kind, (left, right) in MAPS.items():
        levels = Image.new("L", (32, 32), right)
        levels.paste(left, (0, 0, 16, 32))
        levels.save(folder / f"{kind}.bmp")
    Image.open(source / row["mask"]).resize((32, 32), Image.Resampling.NEAREST).save(folder / "masks.bmp")
    Image.open(row["query"]).resize(SIZE).save(folder / "query.bmp")


def grown(priqa, source, folder, count):
    """A report of made-up rows, whose files are links to one set of small pictures; and those rows."""
    row, record = real_row(source), json.loads((source / "priqa-run.json").read_text())
    write_shared_pictures(source, row, folder)
    rng, rows = random.Random(1), []
    for index in range(count):
        own = {"query": f"view_{index}.png", "index": index, "output": str(index), "mask": f"masks/{index}.png"}
        own |= {measure: round(rng.betavariate(8, 2), 6) for measure in ("score", "fidelity")}
        own |= {"viewpoint": str(index // 4), "wrong_pose": False, "near_copy": False, "warning": None}
        own |= {"psnr": 25, "ssim": 0.8, "pose_error": 0.5}
        own["regions"] = [{"x": 0, "y": 10, "width": 30, "height": 40, "score": 0.99, "fidelity": 0.42}]
        own = row | own | SPECIAL.get(index, {})
        own["query"] = str(folder / own["query"])
        Path(own["query"]).symlink_to("query.bmp")
        for kind in [*MAPS, "masks"]:
            (folder / kind / f"{index}.png").symlink_to(f"../{kind}.bmp")
        rows.append(own | {"inputs": inputs(record, own)})
    (folder / "results.jsonl").write_text("".join(json.dumps(own) + "\n" for own in rows))
    # The made-up views have no cameras, and viewpoints and a folder of their own.
    del record["settings"]["cameras"], record["viewpoints"], record["listed"]
    (folder / "priqa-run.json").write_text(json.dumps(record | {"queries": count}))

    report = folder.with_suffix(".html").absolute()
    merge = subprocess.run([priqa, "merge", folder, "--report", report], capture_output=True, text=True, check=False)
    assert merge.returncode == 3 and report.exists() and "lacks" not in merge.stderr, merge
    return report, rows


def merits(rows):
    """The merit of each row that can be judged, by its index."""
    return {row["index"]: min(row["score"], row["fidelity"]) for row in rows if row["index"] not in UNJUDGED}


def compared(priqa, source, folder):
    """The report of `compare --truth` for methods that blur the true photos, and the methods as it printed them."""
    row = real_row(source)
    photo = Image.open(row["query"])
    for name in [*BLURS, "truth", "photos"]:
        (folder / name).mkdir(parents=True)
    Image.open(row["reference"]).resize(photo.size).save(folder / "photos/real.png")
    for view in range(VIEWS):
        truth = photo.crop((8 * view, 4 * view, photo.width - 8 * view, photo.height - 4 * view))
        truth.save(folder / f"truth/{view}.png")
        for method, radius in BLURS.items():
            truth.filter(ImageFilter.GaussianBlur(radius)).save(folder / method / f"{view}.png")
    report = folder / "report.html"
    command = [priqa, "compare", *(folder / method for method in BLURS), "-r", folder / "photos"]
    command += ["--truth", folder / "truth", "--report", report, "--format", "jsonl", "--quiet"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return report, [json.loads(line) for line in printed.splitlines()]
