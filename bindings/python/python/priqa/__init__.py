"""Partial-reference image quality assessment, offline and on a CPU.

Given a query image and a real photo of the same scene from another pose, priqa returns a map of where the query is
wrong, and a score that compares between images.

    engine = priqa.Engine()
    references = engine.prepare([photo])
    result = engine.assess(render, references)
    loss = (torch.from_numpy(result.weights()) * (prediction - render).abs()).mean()

An image is a path, a PIL image, an HxWxC array or a CxHxW tensor; uint8, or floats in [0, 1].
Bad input raises `priqa.Error`.
"""

from priqa import _native
from priqa._batch import check, compare, merge, rank, score_files
from priqa._engine import Engine, References, score
from priqa._error import Error
from priqa._geometry import Camera, Cameras
from priqa._monitor import Monitor, Reading
from priqa._result import Region, Result
from priqa._splats import inspect, render

__version__: str = _native.VERSION

__all__ = [
    "Camera",
    "Cameras",
    "Engine",
    "Error",
    "Monitor",
    "Reading",
    "References",
    "Region",
    "Result",
    "check",
    "compare",
    "inspect",
    "merge",
    "rank",
    "render",
    "score",
    "score_files",
]
