"""Reads paths, PIL images, numpy arrays and torch tensors. Neither PIL nor torch is imported unless the caller did."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priqa import _arguments, _native
from priqa._error import Error

# The limits of image files.
MAX_PIXELS = 150_000_000
MAX_SIDE = 65_535
CHANNELS = (1, 3, 4)
EXIF_ORIENTATION = 0x0112
MODES_WITH_ALPHA = {"RGBA", "RGBa", "LA", "La", "PA"}


class SupportsArray(Protocol):
    """A numpy array, a torch tensor, or whatever else converts to an array."""

    def __array__(self) -> Any: ...


class SupportsArrayInterface(Protocol):
    """A PIL image."""

    @property
    def __array_interface__(self) -> Any: ...


ImageLike: TypeAlias = _arguments.PathLike | SupportsArray | SupportsArrayInterface
Images: TypeAlias = ImageLike | Iterable[ImageLike]


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_tensor(value: object) -> bool:
    return _is_instance(value, "torch", "Tensor")


def _is_pil(value: object) -> bool:
    return _is_instance(value, "PIL.Image", "Image")


def is_single(value: object) -> bool:
    """Whether this is one image, as against a list or a batch of them."""
    return _arguments.is_path(value) or not isinstance(value, Iterable) or getattr(value, "ndim", 4) < 4


def each(images: Any) -> Sequence[Any]:
    """The images of a list or a batch, as they are. One image is a list of one."""
    if is_single(images) or isinstance(images, bytes):
        return [images]
    # Indexing leaves a batch where it is, so a GPU's images come over one at a time.
    return images if isinstance(images, Sequence) or hasattr(images, "ndim") else list(images)


def array(value: Any) -> NDArray[Any]:
    """An array in this process's memory. That of a CPU tensor is shared, unless numpy lacks its type."""
    try:
        if not _is_tensor(value):
            return np.asarray(value)
        if value.dtype == sys.modules["torch"].bfloat16:
            value = value.detach().float()
        return value.numpy(force=True)
    except (TypeError, ValueError, RuntimeError, OSError) as cause:
        raise Error(f"the {type(value).__name__} cannot be read as an array: {cause}") from cause


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limits = f"{MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE} pixels a side"
        raise Error(f"the image is {width}x{height}; the limit is {limits}")


def _channels_last(values: NDArray[Any], prefer_first: bool) -> NDArray[Any]:
    shape = values.shape
    if values.size == 0:
        raise Error(f"the image is empty: its shape is {shape}")
    if values.ndim == 4:
        if len(values) > 1:
            raise Error(f"the shape {shape} is that of a batch, where one image belongs; use assess_many")
        values = values[0]
    if values.ndim == 2:
        return values[:, :, None]
    if values.ndim == 3:
        first, last = values.shape[0] in CHANNELS, values.shape[2] in CHANNELS
        if first and (prefer_first or not last):
            return values.transpose(1, 2, 0)
        if last:
            return values[:]
    raise Error(f"the image's shape is {shape}; it must be HxW, HxWxC or CxHxW, with 1, 3 or 4 channels")


def _samples(values: NDArray[Any]) -> NDArray[Any]:
    """The values in a type that the extension reads."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "b":
        return values * np.uint8(255)
    if kind == "f":
        return np.require(values, np.float32 if size <= 4 else np.float64, "A")
    if kind == "u" and size <= 2:
        return np.require(values, f"=u{size}", "A")
    raise Error(f"the image's dtype is {values.dtype}; it must be uint8, uint16, bool, or floats in [0, 1]")


def _upright_pil(image: Any) -> tuple[Any, int]:
    from PIL import ImageOps

    # Loading turns a TIFF upright, and removes its tag.
    image.load()
    try:
        orientation = image.getexif().get(EXIF_ORIENTATION)
    except Exception:  # noqa: BLE001
        # Damaged metadata is no reason to refuse the pixels.
        orientation = 1
    return (ImageOps.exif_transpose(image), orientation) if orientation in range(2, 9) else (image, 1)


def _pil_array(image: Any) -> NDArray[Any]:
    if image.mode.startswith("I"):
        return np.asarray(image).clip(0, 65_535).astype(np.uint16)
    if image.mode in MODES_WITH_ALPHA or "transparency" in image.info:
        return np.asarray((image.convert("LA") if image.mode == "La" else image).convert("RGBA"))
    return np.asarray(image if image.mode in ("RGB", "L", "F") else image.convert("RGB"))


def _from_array(values: NDArray[Any], prefer_first: bool = False, orientation: int = 1) -> _native.Picture:
    values = _channels_last(values, prefer_first)
    check_size(values.shape[1], values.shape[0])
    return _native.Picture.from_array(_samples(values), orientation)


def _from_pil(image: Any) -> _native.Picture:
    check_size(*image.size)
    try:
        upright, orientation = _upright_pil(image)
        values = _pil_array(upright)
    except MemoryError:
        raise
    # Pillow's decoders raise many types.
    except Exception as cause:
        file = getattr(image, "filename", None) or None
        raise Error(f"{file or 'the PIL image'}: it cannot be read: {cause}", "input", file) from cause
    return _from_array(values, orientation=int(orientation))


def picture(image: Any, gray: bool = False) -> _native.Picture:
    """One upright image. With `gray`, a file is read as a map."""
    if _arguments.is_path(image):
        return _native.Picture.open(_arguments.path("the image", image), gray)
    if _is_pil(image):
        return _from_pil(image)
    if not hasattr(image, "__array__") and not hasattr(image, "__array_interface__"):
        raise Error(f"an image must be a path, a PIL image, an array or a tensor, not {type(image).__name__}")
    return _from_array(array(image), prefer_first=_is_tensor(image))
