"""Read an exported data set with pycolmap, and compare it with the model that it came from.

Usage: check_export.py DATA_SET SOURCE_MODEL IMAGE_NAME...; each name starts with the stem of its source view.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pycolmap
from PIL import Image


def main(folder: Path, source_folder: Path, names: list[str]) -> None:
    model, source = pycolmap.Reconstruction(folder / "sparse/0"), pycolmap.Reconstruction(source_folder)
    frames = json.loads((folder / "transforms.json").read_text())["frames"]
    assert [frame["file_path"] for frame in frames] == [f"images/{name}" for name in names], frames
    assert model.num_images() == len(names)

    points = np.array(sorted(tuple(point.xyz) for point in model.points3D.values()))
    # A PLY holds points in single precision.
    source_points = [point.xyz for point in source.points3D.values()]
    np.testing.assert_allclose(np.sort(points, 0), np.sort(source_points, 0), rtol=1e-6)

    for name, frame in zip(names, frames, strict=True):
        (image,) = (image for image in model.images.values() if image.name == name)
        (original,) = (image for image in source.images.values() if name.startswith(Path(image.name).stem))
        camera, original_camera = model.cameras[image.camera_id], source.cameras[original.camera_id]
        size, mask = Image.open(folder / frame["file_path"]).size, Image.open(folder / frame["mask_path"])
        assert size == mask.size == (camera.width, camera.height) == (frame["w"], frame["h"])
        assert mask.mode == "L" and set(np.unique(mask)) <= {0, 255}

        scale = np.divide(size, [original_camera.width, original_camera.height])
        expected = original_camera.img_from_cam(original.cam_from_world() * points) * scale
        np.testing.assert_allclose(camera.img_from_cam(image.cam_from_world() * points), expected, atol=0.01)

        # transforms.json is camera to world, with y up and z back.
        to_camera = np.linalg.inv(np.array(frame["transform_matrix"]) @ np.diag([1, -1, -1, 1]))
        np.testing.assert_allclose(to_camera[:3], original.cam_from_world().matrix(), atol=1e-4)
        intrinsics = [[frame["fl_x"], 0, frame["cx"]], [0, frame["fl_y"], frame["cy"]], [0, 0, 1]]
        np.testing.assert_allclose(intrinsics, camera.calibration_matrix())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
