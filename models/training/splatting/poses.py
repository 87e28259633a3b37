"""Recovers the cameras and sparse points of a scene with COLMAP."""

import tempfile
from pathlib import Path

import numpy as np
import pycolmap


def reconstruct(scene: Path) -> dict[str, np.ndarray]:
    """Of the largest model: its views' names in order, their 3x4 projections into pixels, its points, and
    which view sees which point. All are empty if there is no model."""
    pycolmap.logging.minloglevel = 3
    pycolmap.set_random_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "features.db")
        pycolmap.extract_features(
            database,
            scene,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options=pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE"),
            extraction_options=pycolmap.FeatureExtractionOptions(
                num_threads=1, sift={"max_num_features": 1500, "peak_threshold": 0.002}
            ),
        )
        pycolmap.match_sequential(
            database,
            matching_options=pycolmap.FeatureMatchingOptions(num_threads=1),
            pairing_options=pycolmap.SequentialPairingOptions(overlap=4, quadratic_overlap=False),
        )
        options = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0, min_model_size=4, max_num_models=3)
        options.ba_global_max_num_iterations, options.ba_global_max_refinements = 15, 2
        models = pycolmap.incremental_mapping(database, scene, folder, options).values()
    model = max(models, key=lambda model: model.num_reg_images(), default=pycolmap.Reconstruction())
    views = sorted((model.images[index] for index in model.reg_image_ids()), key=lambda view: view.name)
    points = [point for _, point in sorted(model.points3D.items())]
    tracks = [{element.image_id for element in point.track.elements} for point in points]
    return {
        "names": np.array([view.name for view in views], str),
        "intrinsics": np.array([model.cameras[view.camera_id].calibration_matrix() for view in views]),
        "poses": np.array([view.cam_from_world().matrix() for view in views]),
        "points": np.array([point.xyz for point in points]),
        "seen": np.array([[view.image_id in track for track in tracks] for view in views]),
    }
