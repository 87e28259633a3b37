"""The engine, and references prepared by it."""

import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from priqa import _arguments, _geometry, _images, _native
from priqa._arguments import PathLike, Progress, misuse
from priqa._error import Error
from priqa._geometry import Camera, Cameras
from priqa._images import ImageLike, Images
from priqa._result import Result

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork, after_in_parent=_native.after_fork, after_in_child=_native.after_fork
    )


class References:
    """Real photos of a scene, from `Engine.prepare`. Any thread can use them, with the engine that prepared them.

    They pickle only if every photo was a path: the copy reads those files again.
    """

    __module__ = "priqa"

    def __init__(
        self,
        _engine: "Engine",
        _prepared: _native.References,
        _sources: list[tuple[str | None, Camera | Cameras | None]],
    ) -> None:
        self._engine, self._native, self._sources = _engine, _prepared, _sources

    def __len__(self) -> int:
        return len(self._sources)

    def __reduce__(self) -> tuple[Any, ...]:
        files, cameras = zip(*self._sources, strict=True)
        if None in files:
            raise misuse(
                "references that were prepared from images in memory cannot be pickled; "
                "prepare them from paths, or in the process that uses them"
            )
        return Engine.prepare, (self._engine, files, cameras)

    def __deepcopy__(self, memo: object) -> "References":
        return self

    def __repr__(self) -> str:
        return f"<priqa.References of {len(self)}>"


class Engine:
    """The loaded networks. Make one and keep it: it never changes, and any thread or forked process may use it.

    It pickles as its settings, so the copy loads the model again.

    Args:
        model: A packed model, or a folder with the backbone's weights. By default `PRIQA_MODEL`, or else the
            Hugging Face cache, into which 88 MB are downloaded on first use.
        threads: The threads that work on one image; by default, all cores. With more than one, callers take
            turns. With one, each call runs on its caller's thread, so several run at once.
        precision: The backbone's arithmetic, `int8` or `f32`; by default a packed model's own, and otherwise `int8`.
        fast: Leaves out the pixel stage, so that results have no `fidelity`. The score stays the same.
        offline: Never uses the network.
        checkpoint: The published network's `.safetensors`, or a `.onnx` file, to complete the map with.
        size: The side at which the checkpoint runs.
        minmax: Stretches each map to [0, 1], as the published scripts do. Scores then no longer compare.
    """

    __module__ = "priqa"

    def __init__(
        self,
        model: PathLike | None = None,
        threads: int | None = None,
        precision: str | None = None,
        fast: bool = False,
        *,
        offline: bool = False,
        checkpoint: PathLike | None = None,
        size: int | None = None,
        minmax: bool = False,
    ) -> None:
        if size is not None and checkpoint is None:
            raise misuse("size is the side at which a checkpoint runs, and there is no checkpoint")
        if model is None:
            model = os.environ.get("PRIQA_MODEL") or None
        self._settings: dict[str, Any] = {
            "model": _absolute("model", model),
            "threads": None if threads is None else _arguments.whole("threads", threads),
            "precision": None if precision is None else _arguments.instance("precision", precision, str),
            "fast": bool(fast),
            "offline": bool(offline),
            "checkpoint": _absolute("checkpoint", checkpoint),
            "size": None if size is None else _arguments.whole("size", size),
            "minmax": bool(minmax),
        }
        self._load()

    def _load(self) -> None:
        model = _native.Model(self._settings["model"], self._settings["offline"])
        names = ("threads", "precision", "checkpoint", "size", "minmax", "fast")
        self._native = _native.Engine(model, **{name: self._settings[name] for name in names})

    @property
    def model_name(self) -> str:
        """The name of the network that completes the map. Scores compare only under one name."""
        return self._native.model_name

    @property
    def precision(self) -> str | None:
        """The backbone's arithmetic: `int8` or `f32`."""
        return self._native.precision

    def prepare(self, photos: Images, cameras: Cameras | Camera | Iterable[Camera] | None = None) -> References:
        """Prepares real photos as references, once for any number of queries.

        Args:
            photos: A list of images, a batch, one image or a folder. What a photo's alpha hides is unknown, as is what
                a `NAME_mask.png` beside its file does, or a mask of its `Cameras`.
            cameras: One for each photo, or the scene's `Cameras`. Depth and the pose check need them.
        """
        images = [image for given in _images.each(photos) for image in _photos_in(given)]
        if len(images) == 0:
            raise misuse("there must be at least one reference")
        prepared, sources = [], []
        for index, source in enumerate(_for_each("cameras", cameras, len(images))):
            with _naming("photo", index):
                image = images[index]
                picture = _images.picture(image)
                camera = None if source is None else _geometry.camera_of(image, picture, source)._native
                scene = source._native if isinstance(source, Cameras) else None
                file = _absolute("photo", image) if _arguments.is_path(image) else None
                prepared.append(self._native.prepare(picture, camera, file, scene))
                sources.append((file, source))
        return References(self, prepared[0].joined(prepared[1:]), sources)

    def assess(
        self,
        query: ImageLike,
        references: References | Images,
        *,
        ignore: ImageLike | None = None,
        camera: Camera | Cameras | None = None,
        depth: ImageLike | None = None,
        depth_scale: float | None = None,
        partial: tuple[ImageLike, ImageLike] | None = None,
    ) -> Result:
        """Assesses one image. Other Python threads run meanwhile, and must not write to it.

        Args:
            query: A path, a PIL image, an HxWxC array or a CxHxW tensor; uint8, or floats in [0, 1].
            references: From `prepare`; or photos, which are then prepared for this call alone.
            ignore: A mask of any size that is white, or true, where the query is to be left out.
            camera: The query's camera, or the scene's `Cameras`. Its pose is checked against the references'.
            depth: The query's depth along the optical axis, as a file or HxW values, to align by.
                The query and the references then need cameras.
            depth_scale: Multiplies depth into the cameras' unit; by default 1 for floats, and 0.001 for integers.
            partial: A grey partial map and its mask, to use in place of priqa's own.
        """
        return self._assess(query, self._prepared(references), _mask(ignore), camera, depth, depth_scale, partial)

    def assess_many(
        self,
        queries: Images,
        references: References | Images,
        *,
        ignore: Images | None = None,
        cameras: Cameras | Camera | Iterable[Camera] | None = None,
        depths: Images | None = None,
        depth_scale: float | None = None,
        progress: Progress | None = None,
    ) -> list[Result]:
        """Assesses images in turn, as `assess` does. Ctrl-C, or an error, ends it after the current image.

        Args:
            queries: A list of images, an NxCxHxW tensor or an NxHxWxC array.
            references: As for `assess`.
            ignore: One mask for all, or one for each query.
            cameras: One for all, one for each query, or the scene's `Cameras`.
            depths: One depth map for all, or one for each query.
            depth_scale: As for `assess`.
            progress: Is called after each image with the number done and the total.
        """
        report, images, prepared = _arguments.callback(progress), _images.each(queries), self._prepared(references)
        count, results = len(images), []
        masks = _for_each("ignore", ignore, count)
        one_mask = _mask(ignore) if all(mask is ignore for mask in masks) else None
        companions = zip(masks, _for_each("cameras", cameras, count), _for_each("depths", depths, count), strict=True)
        for index, (mask, camera, depth) in enumerate(companions):
            with _naming("query", index):
                mask = one_mask or _mask(mask)
                results.append(self._assess(images[index], prepared, mask, camera, depth, depth_scale, None))
            report(index + 1, count)
        return results

    def _prepared(self, references: References | Images) -> References:
        return references if isinstance(references, References) else self.prepare(references)

    def _assess(
        self,
        query: object,
        references: References,
        ignore: _native.IgnoreMask | None,
        camera: Camera | Cameras | None,
        depth: object,
        depth_scale: float | None,
        partial: tuple[ImageLike, ImageLike] | None,
    ) -> Result:
        if partial is not None and not (isinstance(partial, tuple | list) and len(partial) == 2):
            raise misuse("partial must be a pair: a map and its mask")
        picture = _images.picture(query)
        own_camera = None if camera is None else _geometry.camera_of(query, picture, camera)._native
        if isinstance(camera, Cameras):
            ignore = camera._native.ignored_in(_arguments.path("the image", query), picture, ignore)
        assessment = self._native.assess(
            picture,
            references._native,
            own_camera,
            None if depth is None else _geometry.depth_of(depth, depth_scale),
            ignore,
            None if partial is None else [_images.picture(image, gray=True) for image in partial],
        )
        return Result(assessment)

    def __getstate__(self) -> tuple[dict[str, Any], str]:
        return self._settings, self.model_name

    def __setstate__(self, state: tuple[dict[str, Any], str]) -> None:
        self._settings, name = state
        self._load()
        if self.model_name != name:
            raise Error(f"the engine was pickled with the model {name}, but here it gets {self.model_name}", "model")

    def __deepcopy__(self, memo: object) -> "Engine":
        return self

    def __repr__(self) -> str:
        return f"<priqa.Engine {self.model_name} {self.precision}>"


def _absolute(name: str, path: object) -> str | None:
    # Unlike `abspath`, this keeps `link/..` meaning what it does to the system.
    return None if path is None else os.path.join(os.getcwd(), _arguments.path(name, path))


def _photos_in(given: Any) -> Sequence[Any]:
    is_folder = _arguments.is_path(given) and os.path.isdir(_arguments.path("photo", given))
    return _native.photos_in(os.fsdecode(given)) if is_folder else [given]


def _mask(ignore: object) -> _native.IgnoreMask | None:
    return None if ignore is None else _native.IgnoreMask(_images.picture(ignore))


def _for_each(name: str, given: Any, count: int) -> Sequence[Any]:
    """`count` cameras, masks or depth maps, from as many or from one."""
    shape: Sequence[int] = getattr(given, "shape", ())
    is_stack_of_planes = len(shape) == 3 and shape[0] == count and shape[2] not in _images.CHANNELS
    if _images.is_single(given) and not is_stack_of_planes:
        return [given] * count
    items = list(given)
    if len(items) != count:
        raise misuse(f"{name} has {len(items)} entries for {count} images")
    return items


@contextmanager
def _naming(role: str, index: int) -> Iterator[None]:
    """Says which image of several an error is about, unless it names a file."""
    try:
        yield
    except Error as error:
        if error.file is None:
            error.args = (f"{role} {index}: {error}",)
        raise


@functools.cache
def _default_engine() -> Engine:
    return Engine(fast=True)


def score(query: ImageLike, reference: Images) -> float:
    """The score of `query` against a real photo of the same scene, or several, with a default engine that is kept.

    It warns if the images do not overlap. For many queries, `Engine.prepare` saves half of the time.
    """
    result = _default_engine().assess(query, reference)
    if result.status == "no_overlap":
        warnings.warn("the query and the reference do not overlap, so the score means little", stacklevel=2)
    return result.score
