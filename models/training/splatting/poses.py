"""Recovers the cameras and sparse points of a scene with COLMAP."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from common.storage import load_image

from .fitter import View


def reconstruct(scene: Path) -> pycolmap.Reconstruction:
    """The largest model, which may be empty."""
    pycolmap.logging.minloglevel = 3
    pycolmap.set_random_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "features.db")
        pycolmap.extract_features(
            database,
            scene,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options=pycolmap.ImageReaderOptions(camera_model="SIMPLE_RADIAL"),
            extraction_options=pycolmap.FeatureExtractionOptions(
                num_threads=1, sift={"max_num_features": 1500, "peak_threshold": 0.002}
            ),
        )
        pycolmap.match_sequential(
            database,
            matching_options=pycolmap.FeatureMatchingOptions(num_threads=1),
            pairing_options=pycolmap.SequentialPairingOptions(overlap=4, quadratic_overlap=True),
        )
        options = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0, min_model_size=4, max_num_models=3)
        options.ba_global_max_num_iterations, options.ba_global_max_refinements = 15, 2
        models = pycolmap.incremental_mapping(database, scene, folder, options).values()
    return max(models, key=lambda model: model.num_reg_images(), default=pycolmap.Reconstruction())


def undistorted(photo: np.ndarray, camera: pycolmap.Camera) -> tuple[np.ndarray, np.ndarray]:
    """The photo as a pinhole sees it, zoomed in until no border is empty, and that pinhole's matrix."""
    matrix, (height, width), radial = camera.calibration_matrix(), photo.shape[:2], camera.params[3]
    corner = (width**2 + height**2) / (2 * matrix[0, 0]) ** 2
    pinhole = matrix @ np.diag([1 + max(radial, 0) * corner] * 2 + [1])
    # OpenCV puts a pixel's centre at whole numbers.
    shift = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    maps = cv2.initUndistortRectifyMap(
        matrix - shift, np.array([radial, 0, 0, 0]), np.eye(3), pinhole - shift, (width, height), cv2.CV_32FC1
    )
    return cv2.remap(photo, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), pinhole


def posed_views(scene: Path) -> list[View]:
    """The photos of a folder that have a camera, in the order of their names."""
    model = reconstruct(scene)
    images = sorted((model.images[index] for index in model.reg_image_ids()), key=lambda image: image.name)
    views = []
    for image in images:
        photo, intrinsics = undistorted(load_image(scene / image.name), model.cameras[image.camera_id])
        points = [model.points3D[point.point3D_id].xyz for point in image.points2D if point.has_point3D()]
        views.append(View(photo, intrinsics, image.cam_from_world().matrix(), np.reshape(points, (-1, 3))))
    depths = [depth for view in views for depth in view.points @ view.pose[2, :3] + view.pose[2, 3]]
    unit = np.median(depths or [1])
    return [replace(view, pose=view.pose / [1, 1, 1, unit], points=view.points / unit) for view in views]
