"""Load exported data sets as splatfacto does, with both of nerfstudio's parsers, and with pycolmap.

Usage: check_loaders.py DATA_SET...
"""

import sys
from pathlib import Path

import numpy as np
import pycolmap
from nerfstudio.data.dataparsers.colmap_dataparser import ColmapDataParserConfig
from nerfstudio.data.dataparsers.nerfstudio_dataparser import NerfstudioDataParserConfig
from nerfstudio.data.datasets.base_dataset import InputDataset
from PIL import Image


def projections(outputs, index):
    """The points in one image, which no change of the world's axes or scale moves."""
    camera, points = outputs.cameras[index], outputs.metadata["points3D_xyz"]
    seen = (points - camera.camera_to_worlds[:, 3]) @ camera.camera_to_worlds[:, :3]
    x, y = camera.fx * seen[:, 0] / -seen[:, 2] + camera.cx, camera.fy * seen[:, 1] / seen[:, 2] + camera.cy
    return np.stack([x, y], 1)


def check(folder):
    model = pycolmap.Reconstruction(folder / "sparse/0")
    points = np.array([model.points3D[key].xyz for key in sorted(model.points3D)])
    assert len(points) > 100 and np.linalg.matrix_rank(points - points.mean(0)) == 3
    shared = {"data": folder, "eval_mode": "all", "load_3D_points": True, "downscale_factor": 1}
    colmap = ColmapDataParserConfig(colmap_path=Path("sparse/0"), masks_path=Path("masks"), **shared)
    for config in (NerfstudioDataParserConfig(**shared), colmap):
        outputs = config.setup().get_dataparser_outputs("train")
        assert sorted(outputs.image_filenames) == sorted((folder / "images").iterdir())
        for index, file in enumerate(outputs.image_filenames):
            loaded, camera = InputDataset(outputs)[index], outputs.cameras[index]
            assert loaded["image"].shape == (camera.height, camera.width, 3)
            assert np.array_equal(loaded["mask"][..., 0], np.asarray(Image.open(folder / f"masks/{file.stem}.png")) > 0)

            image = model.find_image_with_name(file.name)
            seen = image.cam_from_world() * points
            expected = (seen / seen[:, 2:]) @ image.camera.calibration_matrix()[:2].T
            is_inside = (seen[:, 2] > 0) & (np.abs(expected) < 2 * image.camera.width).all(1)
            assert is_inside.sum() > 50
            np.testing.assert_allclose(projections(outputs, index)[is_inside], expected[is_inside], atol=0.5)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        check(Path(argument))
