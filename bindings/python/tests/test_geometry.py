"""Cameras and depth, against the command. The example is a stereo pair, here taken to show a flat scene."""

import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from support import QUERY, REFERENCE, command_rows

import priqa

LENS = ("PINHOLE", 370, 250, [500, 500, 185, 125])
DEPTH = np.full((25, 37), 2.5, np.float32)


def moved_right(distance):
    pose = np.eye(4)
    pose[0, 3] = distance
    return pose


@pytest.fixture
def scene(tmp_path):
    frames = [
        {"file_path": f"images/{name}.jpg", "transform_matrix": moved_right(x).tolist()}
        for name, x in [("query", 0), ("reference", 0.1)]
    ]
    lens = {"w": 370, "h": 250, "fl_x": 500, "fl_y": 500, "cx": 185, "cy": 125}
    (tmp_path / "transforms.json").write_text(json.dumps({**lens, "frames": frames}))
    np.save(tmp_path / "depth.npy", DEPTH)
    return tmp_path


def test_files_and_arrays_give_the_commands_score(engine, result, scene, pixels):
    (row,) = command_rows(QUERY, "-r", REFERENCE, "--cameras", scene, "--depth", scene / "depth.npy")
    assert abs(row["overlap"] - result.overlap) > 1e-4
    cameras = priqa.Cameras(scene)
    assert cameras.names == ["images/query.jpg", "images/reference.jpg"]
    posed = engine.prepare([REFERENCE], cameras)
    own = engine.prepare(Image.open(REFERENCE), priqa.Camera(*LENS, transform_matrix=moved_right(0.1)))
    camera = cameras.find("renders/query.png")
    results = [
        engine.assess(QUERY, posed, camera=cameras, depth=scene / "depth.npy"),
        engine.assess(pixels, own, camera=camera, depth=torch.from_numpy(DEPTH)[None].requires_grad_()),
        engine.assess(pixels, own, camera=camera, depth=(DEPTH * 1000).astype(np.uint16)),
        *engine.assess_many([pixels] * 2, own, cameras=camera, depths=np.stack([DEPTH * 2] * 2), depth_scale=0.5),
    ]
    for each in results:
        assert (each.score, each.overlap) == pytest.approx((row["score"], row["overlap"]), abs=1e-6)
        assert not each.geometry_disagrees
    assert engine.assess(pixels, own, camera=camera, depth=DEPTH / 6).geometry_disagrees


@pytest.mark.parametrize("masked", [0, 1], ids=["query", "reference"])
def test_the_scenes_masks_count_as_for_the_command(engine, scene, masked):
    def assess(ignore=None):
        cameras = priqa.Cameras(scene)
        references = pickle.loads(pickle.dumps(engine.prepare([REFERENCE], cameras)))
        return references._engine.assess(QUERY, references, camera=cameras, ignore=ignore)

    unmasked, (y, x) = assess(), np.mgrid[:250, :370]
    Image.fromarray(x > 150).save(scene / "right.png")
    Image.fromarray(y > 200).save(scene / "bottom.png")
    transforms = json.loads((scene / "transforms.json").read_text())
    transforms["frames"][masked]["mask_path"] = "right.png"
    (scene / "transforms.json").write_text(json.dumps(transforms))
    for options in [[], ["--ignore", scene / "bottom.png"]]:
        (row,), result = command_rows(QUERY, "-r", REFERENCE, "--cameras", scene, *options), assess(*options[1:])
        assert (result.score, result.fidelity) == pytest.approx((row["score"], row["fidelity"]), abs=1e-6)
        assert abs(result.score - unmasked.score) > 1e-4
    (scene / "right.png").unlink()
    with pytest.raises(priqa.Error, match=r"right\.png"):
        assess()


def test_a_camera_describes_the_stored_pixels(engine, scene, pixels):
    exif, file = Image.Exif(), scene / "query.png"
    exif[0x0112] = 3
    Image.fromarray(pixels[::-1, ::-1]).save(file, exif=exif)
    (row,) = command_rows(file, "-r", REFERENCE, "--cameras", scene, "--depth", scene / "depth.npy")
    cameras = priqa.Cameras(scene)
    result = engine.assess(Image.open(file), engine.prepare(REFERENCE, cameras), camera=cameras.find(file), depth=DEPTH)
    assert result.score == pytest.approx(row["score"], abs=1e-6)


def test_the_three_conventions_describe_one_pose():
    # A quarter turn about z.
    world_to_camera = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])
    transform_matrix = np.array([[0, -1, 0, -2], [-1, 0, 0, 1], [0, 0, -1, -3], [0, 0, 0, 1]])
    cameras = [
        priqa.Camera(*LENS, quaternion=[1, 0, 0, 1], translation=(1, 2, 3)),
        priqa.Camera(*LENS, world_to_camera=torch.tensor(world_to_camera[:3]).float()),
        priqa.Camera(*LENS, transform_matrix=transform_matrix),
    ]
    for camera in [*cameras, *pickle.loads(pickle.dumps(cameras))]:
        assert np.allclose(camera.world_to_camera, world_to_camera)
        assert np.allclose(camera.transform_matrix, transform_matrix)
        assert (camera.model, camera.width, camera.height, list(camera.parameters)) == LENS


def test_cameras_resize_and_pickle(scene):
    cameras = pickle.loads(pickle.dumps(priqa.Cameras(scene)))
    assert cameras.find("query", (740, 500)).parameters == (1000, 1000, 370, 250)


MISTAKES = {
    "FISHEYE": lambda *_: priqa.Camera("FISHEYE", 9, 9, [1, 2, 3]),
    "takes 4 parameters": lambda *_: priqa.Camera("PINHOLE", 9, 9, [1, 2, 3]),
    "parameters must be numbers": lambda *_: priqa.Camera("PINHOLE", 9, 9, np.eye(3)),
    "one of": lambda *_: priqa.Camera(*LENS, quaternion=[1, 0, 0, 0]),
    "transpose": lambda *_: priqa.Camera(*LENS, world_to_camera=moved_right(1).T),
    "cannot be inverted": lambda *_: priqa.Camera(*LENS, world_to_camera=np.zeros((3, 4))),
    "not finite": lambda *_: priqa.Camera(*LENS, world_to_camera=moved_right(np.nan)),
    "no camera in": lambda _, scene: priqa.Cameras(scene).find("other.png"),
    "by its path": lambda engine, scene: engine.prepare([np.ones((9, 9))], priqa.Cameras(scene)),
    "camera's 370x250": lambda engine, _: engine.prepare([np.ones((9, 9))], [priqa.Camera(*LENS)]),
    "must be a Camera": lambda engine, _: engine.assess(QUERY, REFERENCE, camera=np.eye(4)),
    "needs a camera": lambda engine, _: engine.assess(QUERY, REFERENCE, depth=DEPTH),
    "depth must be HxW": lambda engine, _: engine.assess(QUERY, REFERENCE, depth=np.ones((9, 9, 3))),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_mistakes_raise_the_packages_error(engine, scene, cause):
    with pytest.raises(priqa.Error, match=cause):
        MISTAKES[cause](engine, scene)


def test_cameras_without_depth_check_the_pose(engine):
    # The example is a stereo pair, so a camera that is lifted instead is wrong.
    references = engine.prepare(REFERENCE, priqa.Camera(*LENS, quaternion=[1, 0, 0, 0], translation=(-1, 0, 0)))
    right = engine.assess(QUERY, references, camera=priqa.Camera(*LENS))
    lifted = priqa.Camera(*LENS, quaternion=[1, 0, 0, 0], translation=(-1, 1, 0))
    wrong = pickle.loads(pickle.dumps(engine.assess(QUERY, references, camera=lifted)))
    assert right.wrong_pose is False and right.pose_error < 0.5
    assert wrong.wrong_pose and wrong.pose_error > 5 and 0 < right.uncertainty < wrong.uncertainty
    assert engine.assess(QUERY, references).pose_error is None
