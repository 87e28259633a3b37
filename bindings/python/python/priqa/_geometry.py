"""Cameras and depth."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priqa import _arguments, _images, _native
from priqa._arguments import PathLike, misuse
from priqa._error import Error

# Between a camera's axes with y down and z forward, and those with y up and z back.
FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])
# Whole numbers are millimetres, as in depth files.
INTEGER_DEPTH_SCALE = 0.001


def _floats(name: str, value: object, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
    values = _images.array(value)
    if values.dtype.kind not in "iuf" or (values.shape not in shapes if shapes else values.ndim != 1):
        wanted = " or ".join(map(str, shapes)) or "(N,)"
        raise Error(f"{name} must be numbers of the shape {wanted}, not {values.dtype} of {values.shape}")
    return values.astype(np.float64)


def _matrix(name: str, value: object) -> NDArray[np.float64]:
    values = _floats(name, value, (3, 4), (4, 4))
    if not np.isfinite(values).all():
        raise Error(f"{name} has a value that is not finite")
    if len(values) == 4 and not np.allclose(values[3], [0, 0, 0, 1], atol=1e-3):
        raise Error(f"the last row of {name} is {values[3]}, not 0, 0, 0, 1; transpose it if that is its translation")
    return np.vstack([values[:3], [0, 0, 0, 1]])


class Camera:
    """Where an image was taken, and through what lens. The image may be a resized copy of the one described.

    Give the pose in at most one way. Without any, the camera is at the origin and looks along z.

    Args:
        model: COLMAP's name: `SIMPLE_PINHOLE`, `PINHOLE`, `SIMPLE_RADIAL`, `RADIAL`, `OPENCV`, `FULL_OPENCV` or
            `OPENCV_FISHEYE`.
        width: In pixels.
        height: In pixels.
        parameters: In COLMAP's order for the model, such as `fx, fy, cx, cy` for `PINHOLE`.
        world_to_camera: 4x4 or 3x4, with y down and z forward, as in OpenCV and gsplat.
        transform_matrix: 4x4 or 3x4, camera to world, with y up and z back, as in nerfstudio.
        quaternion: COLMAP's `w, x, y, z`, which goes with `translation`.
        translation: COLMAP's.
    """

    __module__ = "priqa"

    def __init__(
        self,
        model: str,
        width: int,
        height: int,
        parameters: ArrayLike,
        *,
        world_to_camera: ArrayLike | None = None,
        transform_matrix: ArrayLike | None = None,
        quaternion: ArrayLike | None = None,
        translation: ArrayLike | None = None,
    ) -> None:
        ways = sum(pose is not None for pose in (world_to_camera, transform_matrix, quaternion))
        if ways > 1 or (quaternion is None) != (translation is None):
            raise misuse("give a pose as one of: world_to_camera, transform_matrix, or quaternion with translation")
        self._native = _native.Camera(
            _arguments.instance("model", model, str),
            _arguments.whole("width", width),
            _arguments.whole("height", height),
            _floats("parameters", parameters).tolist(),
        )
        if world_to_camera is not None:
            try:
                transform_matrix = np.linalg.inv(_matrix("world_to_camera", world_to_camera)) @ FLIP_Y_AND_Z
            except np.linalg.LinAlgError:
                raise Error("world_to_camera is no pose: it cannot be inverted") from None
        if transform_matrix is not None:
            self._native = self._native.with_transform_matrix(_matrix("transform_matrix", transform_matrix).tolist())
        elif quaternion is not None:
            rotation, shift = _floats("quaternion", quaternion, (4,)), _floats("translation", translation, (3,))
            self._native = self._native.with_pose(rotation.tolist(), shift.tolist())

    @property
    def model(self) -> str:
        """The layout of `parameters`."""
        return self._native.model

    @property
    def width(self) -> int:
        """The width of the image that it describes."""
        return self._native.size[0]

    @property
    def height(self) -> int:
        """The height of the image that it describes."""
        return self._native.size[1]

    @property
    def parameters(self) -> tuple[float, ...]:
        """The parameters, in the model's order."""
        return tuple(self._native.parameters)

    @property
    def transform_matrix(self) -> NDArray[np.float64]:
        """The pose as nerfstudio has it: 4x4, camera to world, with y up and z back."""
        return np.array(self._native.transform_matrix)

    @property
    def world_to_camera(self) -> NDArray[np.float64]:
        """The pose as OpenCV has it: 4x4, with y down and z forward."""
        return np.linalg.inv(self.transform_matrix @ FLIP_Y_AND_Z).astype(np.float64)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.model, self.width, self.height, self.parameters, self._native.transform_matrix

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *lens, pose = state
        self._native = _native.Camera(*lens).with_transform_matrix(pose)

    def __repr__(self) -> str:
        return f"<priqa.Camera {self.model} {self.width}x{self.height} {self.parameters}>"


def _wrapped(native: _native.Camera) -> Camera:
    camera = Camera.__new__(Camera)
    camera._native = native
    return camera


class Cameras:
    """The cameras of a scene. Given in place of a `Camera`, they find that of each image that is a path.

    Its masks then count too, as for the command: a frame's `mask_path`, or `masks/` beside a COLMAP scene.

    Args:
        path: A `transforms.json`, a COLMAP model's folder, or a scene's folder that holds either.
    """

    __module__ = "priqa"

    def __init__(self, path: PathLike) -> None:
        self._path = os.path.abspath(_arguments.path("path", path))
        self._native = _native.Cameras(self._path)

    @property
    def names(self) -> list[str]:
        """The images' paths, as the file gives them."""
        return self._native.names

    def find(self, name: PathLike, size: tuple[int, int] | None = None) -> Camera:
        """The camera of the image that shares most of the end of `name`; folders and the extension may differ.

        Args:
            name: An image's name or path.
            size: The width and the height to resize the camera to. It is needed only if the file gives none.
        """
        if size is not None:
            _floats("size", size, (2,))
            size = _arguments.whole("the width", size[0]), _arguments.whole("the height", size[1])
        return _wrapped(self._native.find(_arguments.path("name", name), size))

    def __reduce__(self) -> tuple[Any, ...]:
        return Cameras, (self._path,)

    def __repr__(self) -> str:
        return f"priqa.Cameras({self._path!r})"


def camera_of(image: object, picture: _native.Picture, source: Camera | Cameras) -> Camera:
    if not isinstance(source, Cameras):
        return _arguments.instance("a camera", source, Camera)
    if not _arguments.is_path(image):
        raise misuse("Cameras find an image by its path; for one in memory, pass cameras.find(name)")
    return _wrapped(source._native.of_picture(_arguments.path("the image", image), picture))


def depth_of(depth: object, scale: float | None) -> _native.Depth:
    if scale is not None:
        scale = _arguments.number("depth_scale", scale, 1e-30, 1e30)
    if _arguments.is_path(depth):
        return _native.Depth.open(_arguments.path("depth", depth), scale)
    values = _images.array(depth)
    plane = values if values.ndim == 2 else values.squeeze()
    if plane.ndim != 2 or plane.dtype.kind not in "iuf" or plane.dtype.itemsize < 2:
        raise Error(f"depth must be HxW numbers of at least 16 bits, not {values.dtype} of {values.shape}")
    _images.check_size(plane.shape[1], plane.shape[0])
    if scale is None:
        scale = 1.0 if plane.dtype.kind == "f" else INTEGER_DEPTH_SCALE
    with np.errstate(over="ignore"):
        return _native.Depth(plane.astype(np.float32) * np.float32(scale))
