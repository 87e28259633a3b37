"""Scores a Ray data set. It needs the `ray` extra.

rows = ray.data.read_binary_files("renders", include_paths=True).map_batches(
    priqa.ray.Scorer,
    fn_constructor_kwargs={"references": {"photo.jpg": Path("photo.jpg").read_bytes()}},
    compute=ray.data.ActorPoolStrategy(size=8),
    batch_size=16,
)
"""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from priqa import _native, _settings
from priqa._arguments import PathLike, misuse
from priqa._engine import Engine
from priqa._settings import Paths, Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Scorer"]

_EDGES = dict.fromkeys(("x", "y", "width", "height"), pa.int64())
_BOXES = pa.list_(pa.struct(_EDGES | dict.fromkeys(("score", "fidelity"), pa.float64())))
# Without it, a batch of error rows would have columns of another type than the rest.
_SCHEMA = pa.schema(
    dict.fromkeys(("query", "reference", "status", "model", "precision", "error", "warning", "viewpoint"), pa.string())
    | dict.fromkeys(("score", "fidelity", "overlap", "sharpness", "color_shift"), pa.float64())
    | dict.fromkeys(("uncertainty", "pose_error", "epipolar_error", "psnr", "ssim"), pa.float64())
    | {"regions": _BOXES, "rois": _BOXES, "near_copy": pa.bool_(), "wrong_pose": pa.bool_()}
    | {"thumbnail": pa.bool_(), "cropped": pa.bool_(), "size": pa.list_(pa.int64()), "judged_side": pa.int64()}
)


class Scorer:
    """A callable for `Dataset.map_batches`. Each actor loads the model once, and keeps its references prepared.

    A batch names each image in a column `query` or `path`. With a column `bytes` that holds the file, no shared file
    system is needed. The columns `reference` (a path, or a name among `references`) and `viewpoint` are optional.
    It returns the rows of `priqa score`, without the fields that describe an output folder or a rank; `priqa.rank`
    ranks collected rows. An image that cannot be scored gets an error row.

    Args:
        references: Photos for the rows that name none: paths that every worker can read, or their bytes by name.
        model: As for `Engine`, or the bytes of a packed model.
        threads: As for `Engine`, like `precision`, `fast` and `offline`. Reserve as many CPUs for each actor.
        settings: As for `score_files`, except those that write files.
    """

    def __init__(
        self,
        references: Paths | Mapping[str, bytes] | None = None,
        *,
        model: PathLike | bytes | None = None,
        threads: int = 1,
        precision: str | None = None,
        fast: bool = False,
        offline: bool = False,
        **settings: "Unpack[Settings]",
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="priqa-")
        self._copies: dict[str, str] = {}
        if isinstance(references, Mapping):
            for index, (name, content) in enumerate(references.items()):
                self._copies[os.fspath(name)] = self._spool(f"reference{index}", name, content)
            references = list(self._copies.values())
        model = self._spool("model", "model.priqa", model) if isinstance(model, bytes) else model
        engine = Engine(model, threads, precision, fast, offline=offline)
        self._scorer = _native.RowScorer(engine._native, _settings.checked(references, settings))

    def _spool(self, folder: str, name: str, content: bytes | None) -> str:
        """Writes a file under its own name, by which its camera, depth and mask are found."""
        file = Path(self._folder.name, folder, *(part for part in Path(name).parts if part not in ("/", "..")))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content or b"")
        return str(file)

    def _row(self, name: str, item: Mapping[str, Any]) -> dict[str, Any]:
        reference = _text(item.get("reference"))
        try:
            file = self._spool("query", name, item["bytes"]) if "bytes" in item else name
        except (OSError, ValueError) as cause:
            return {"query": name, "status": "error", "error": f"{name}: {cause}", "regions": [], "rois": []}
        row = json.loads(self._scorer.score(file, reference and self._copies.get(reference, reference)))
        if "bytes" in item:
            os.remove(file)
        # Rows name the caller's files, not their copies.
        copies = {copy: own for own, copy in self._copies.items()} | {file: name}
        row["query"], row["reference"] = name, copies.get(row["reference"], row["reference"])
        for field in filter(row.get, ("error", "warning")):
            for copy, own in copies.items():
                row[field] = row[field].replace(copy, own)
        return row | {"viewpoint": _text(item.get("viewpoint"))}

    def __call__(self, batch: Any) -> pa.Table:
        """Takes a batch in any of Ray's formats."""
        columns = batch.to_pydict() if isinstance(batch, pa.Table) else {name: list(batch[name]) for name in batch}
        names = columns.get("query", columns.get("path"))
        if names is None:
            raise misuse(f"a batch needs a column query or path, but has only: {', '.join(columns)}")
        items = ({column: values[index] for column, values in columns.items()} for index in range(len(names)))
        rows = [self._row(_text(name) or "", item) for name, item in zip(names, items, strict=True)]
        return pa.Table.from_pylist(rows, _SCHEMA)


def _text(cell: object) -> str | None:
    """An empty cell is `None`, an empty string or NaN, which alone differs from itself."""
    return None if cell is None or cell != cell else str(cell) or None  # noqa: PLR0124
