"""Checks alignment from cameras and depth, and merged references, on captures with known geometry.

    geometry.py PRIQA REPROJECT DATA SCRATCH

REPROJECT is the built example of that name. The model comes from PRIQA_MODEL.
"""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

PRIQA, REPROJECT, DATA, SCRATCH = (Path(argument).absolute() for argument in sys.argv[1:])
OPENCV_TO_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])
WARNING = "disagree with"
# How much lower a clean view may score, on average, with geometry or further references.
SLACK = 0.02

Row = dict[str, Any]
# An image's name, and the pixel at which it shows each 3D point, by the point's id.
Tracks = dict[str, dict[int, tuple[float, float]]]


def score(*arguments: str | Path) -> tuple[list[Row], str]:
    run = subprocess.run([PRIQA, "score", "--format", "jsonl", *arguments], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()], run.stderr


def mean(rows: list[Row], field: str) -> float:
    return float(np.mean([row[field] for row in rows]))


def reproject(cameras: Path, image: Path, depth: Path, other: Path) -> tuple[np.ndarray, np.ndarray]:
    """Whole pixels of `image` as (x, y), and where their centres lie in `other`."""
    text = subprocess.check_output([REPROJECT, cameras, image, depth, other])
    lines = np.array(text.split(), float).reshape(-1, 4)
    return lines[:, :2].astype(int), lines[:, 2:]


def write_transforms(path: Path, intrinsics: dict[str, float], poses: dict[str, np.ndarray]) -> Path:
    """`poses` are camera-to-world, with OpenCV's axes."""
    frames = [
        {"file_path": name, "transform_matrix": (pose @ OPENCV_TO_OPENGL).tolist()} for name, pose in poses.items()
    ]
    path.write_text(json.dumps({**intrinsics, "frames": frames}))
    return path


def compare(name: str, plain: list[Row], changed: list[Row], change: str) -> None:
    print(
        f"{name}: clean score {mean(plain, 'score'):.3f}, overlap {mean(plain, 'overlap'):.3f}; "
        f"{change} {mean(changed, 'score'):.3f}, {mean(changed, 'overlap'):.3f}"
    )
    assert all(row["status"] == "ok" for row in changed), changed
    assert mean(changed, "score") >= mean(plain, "score") - SLACK


def middlebury() -> None:
    """The cameras describe images three times as large, as the data set's own do."""
    focal, baseline = 3740, 0.16
    errors, plain, placed = [], [], []
    for scene in sorted((DATA / "geometry/middlebury").iterdir()):
        query, reference, depth = scene / "view1.png", scene / "view5.png", SCRATCH / "view1.npy"
        disparity = np.asarray(Image.open(scene / "disp1.png"), np.float32)
        height, width = disparity.shape
        with np.errstate(divide="ignore"):
            np.save(depth, focal * baseline / disparity)
        aside = np.eye(4)
        aside[0, 3] = baseline
        intrinsics: dict[str, float] = {"w": 3 * width, "h": 3 * height, "fl_x": focal}
        cameras = write_transforms(SCRATCH / "pair.json", intrinsics, {"view1": np.eye(4), "view5": aside})

        pixels, there = reproject(cameras, query, depth, reference)
        x, y = pixels.T
        errors.append(np.hypot(x + 0.5 - disparity[y, x] / 3 - there[:, 0], y + 0.5 - there[:, 1]))
        visible = (disparity > 0) & (np.arange(width) + 0.5 >= disparity / 3)
        assert abs(len(pixels) / visible.sum() - 1) < 0.002

        pair: list[str | Path] = [query, "-r", reference]
        plain += score(*pair)[0]
        rows, messages = score(*pair, "--cameras", cameras, "--depth", depth)
        assert WARNING not in messages, messages
        assert abs(rows[0]["overlap"] - visible.sum() / (disparity > 0).sum()) < 0.02, rows
        placed += rows
        for wrong_unit in "0.001", "1000":
            assert WARNING in score(*pair, "--cameras", cameras, "--depth", depth, "--depth-scale", wrong_unit)[1], (
                scene
            )
    median = np.median(np.concatenate(errors))
    print(f"middlebury: median error {median:.4f} px")
    assert median < 1
    compare("middlebury", plain, placed, "with depth")


def rgbd() -> None:
    scene = DATA / "geometry/rgbd_slambook"
    depth = scene / "depth"
    poses = {}
    for number, row in enumerate(np.loadtxt(scene / "pose.txt"), 1):
        pose = poses[f"color\\{number}"] = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(row[3:]).as_matrix(), row[:3]
    intrinsics: dict[str, float] = {"w": 640, "h": 480, "fl_x": 518, "fl_y": 519, "cx": 326, "cy": 254}
    cameras = write_transforms(SCRATCH / "rgbd.json", intrinsics, poses)

    # Corners matched by SIFT are a truth that owes nothing to the poses.
    images = [scene / f"color/{number}.png" for number in range(1, 6)]
    sift = cv2.SIFT.create()
    (here, ours), (there, theirs) = (
        sift.detectAndCompute(np.asarray(Image.open(i).convert("L")), None) for i in images[3:]
    )
    matches = [a for a, b in cv2.BFMatcher().knnMatch(ours, theirs, k=2) if a.distance < 0.6 * b.distance]
    truth = {tuple(np.rint(here[m.queryIdx].pt).astype(int)): np.add(there[m.trainIdx].pt, 0.5) for m in matches}
    found = zip(*reproject(cameras, images[3], depth / "4.pgm", images[4]), strict=True)
    errors = [np.hypot(*(place - truth[tuple(pixel)])) for pixel, place in found if tuple(pixel) in truth]
    print(f"rgbd: median error {np.median(errors):.2f} px at {len(errors)} corners")
    assert len(errors) > 30 and np.median(errors) < 2

    batch: list[str | Path] = [*images[:2], *images[3:], "-r", images[2]]
    rows, messages = score(*batch, "--cameras", cameras, "--depth", depth)
    assert WARNING not in messages, messages
    compare("rgbd", score(*batch)[0], rows, "with depth")
    wrong_axes = write_transforms(
        SCRATCH / "axes.json", intrinsics, {k: v @ OPENCV_TO_OPENGL for k, v in poses.items()}
    )
    assert WARNING in score(*batch, "--cameras", wrong_axes, "--depth", depth)[1]
    assert WARNING in score(*batch, "--cameras", cameras, "--depth", depth, "--depth-scale", "1")[1]


def read_text_model(folder: Path) -> tuple[dict[str, np.ndarray], Tracks, dict[int, np.ndarray]]:
    """Each image's pose and tracks, and the 3D points."""

    def records(name: str) -> list[list[str]]:
        return [line.split() for line in (folder / name).read_text().splitlines() if not line.startswith("#")]

    lines = records("images.txt")
    poses = {line[9]: np.array(line[1:8], float) for line in lines[::2]}
    triples = (np.array(line, float).reshape(-1, 3) for line in lines[1::2])
    tracks = {name: {int(point): (x, y) for x, y, point in seen} for name, seen in zip(poses, triples, strict=True)}
    return poses, tracks, {int(line[0]): np.array(line[1:4], float) for line in records("points3D.txt")}


def read_binary_model(folder: Path) -> tuple[dict[str, np.ndarray], Tracks, dict[int, np.ndarray]]:
    poses, tracks, points = {}, {}, {}
    with (folder / "images.bin").open("rb") as file:

        def take(layout: str) -> tuple[Any, ...]:
            return struct.unpack("<" + layout, file.read(struct.calcsize("<" + layout)))

        for _ in range(take("Q")[0]):
            pose = np.array(take("I7dI")[1:8])
            name = b"".join(iter(lambda: file.read(1), b"\0")).decode()
            poses[name] = pose
            tracks[name] = {point: (x, y) for x, y, point in (take("ddq") for _ in range(take("Q")[0]))}
    with (folder / "points3D.bin").open("rb") as file:
        for _ in range(take("Q")[0]):
            point, *place, length = take("Q3d11xQ")
            points[point] = np.array(place)
            file.seek(8 * length, 1)
    return poses, tracks, points


def colmap(scene: Path, model: Path) -> None:
    """The model's own points are the depth, and its own key points the truth."""
    poses, tracks, points = read_binary_model(model) if (model / "images.bin").exists() else read_text_model(model)
    *queries, reference = sorted((scene / "images").iterdir())
    depths = SCRATCH / scene.name
    depths.mkdir()
    errors = []
    for query in queries:
        depth = np.zeros(Image.open(query).size[::-1], np.float32)
        pose, truth = poses[query.name], {}
        for point in tracks[query.name].keys() & points.keys():
            x, y = np.array(tracks[query.name][point], int)
            depth[y, x] = (Rotation.from_quat(np.roll(pose[:4], -1)).apply(points[point]) + pose[4:])[2]
            truth[x, y] = tracks[reference.name].get(point)
        np.save(depths / query.stem, depth)
        pixels, there = reproject(model, query, depths / f"{query.stem}.npy", reference)
        errors += [np.hypot(*(place - truth[x, y])) for (x, y), place in zip(pixels, there, strict=True) if truth[x, y]]
    print(f"{scene.name}: median error {np.median(errors):.2f} px at {len(errors)} key points")
    assert len(errors) > 100 and np.median(errors) < 1.5

    rows, messages = score(*queries, "-r", reference, "--cameras", model, "--depth", depths)
    assert WARNING not in messages, messages
    compare(scene.name, score(*queries, "-r", reference)[0], rows, "with sparse depth")


def several_references() -> None:
    """Every fourth view of four scenes is a query, and the rest, all together, are its references."""
    pool, queries = SCRATCH / "pool", []
    for scene in "buddha", "fillerbuster_ramen", "odm_copr", "vrnerf_kitchen":
        (pool / scene).mkdir(parents=True)
        for index, view in enumerate(sorted((DATA / "train/scenes" / scene).iterdir())):
            if index % 4 == 2:
                queries.append(view)
            else:
                shutil.copy(view, pool / scene)
    merged = score(*queries, "-r", pool)[0]
    assert all(Path(row["query"]).parent.name == Path(row["reference"]).parent.name for row in merged), merged
    pairs = SCRATCH / "pairs.csv"
    pairs.write_text("query,reference\n" + "".join(f"{row['query']},{row['reference']}\n" for row in merged))
    alone = score("--pairs", pairs)[0]
    compare(f"{len(queries)} views", alone, merged, "merged")
    assert all(both["overlap"] >= one["overlap"] - 1e-6 for one, both in zip(alone, merged, strict=True))
    assert mean(merged, "overlap") > mean(alone, "overlap")


middlebury()
rgbd()
colmap(DATA / "geometry/colmap_text_maupertuis", DATA / "geometry/colmap_text_maupertuis/reconstruction")
colmap(DATA / "geometry/colmap_bin_vesta", DATA / "geometry/colmap_bin_vesta")
several_references()
