"""The callable for Ray Data, alone and on a local cluster."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support import QUERY, REFERENCE, command_rows

import priqa
from priqa.ray import Scorer


def shared_fields(rows, like):
    return [{name: row[name] for name in like} for row in sorted(rows, key=lambda row: row["query"])]


def test_paths_and_their_own_references_give_the_commands_rows(views):
    expected = command_rows(views, "-r", REFERENCE, code=3)
    batch = {name: np.array([row[name] for row in expected]) for name in ("query", "reference", "viewpoint")}
    rows = priqa.rank(Scorer()(batch).to_pylist())
    assert {"score", "fidelity", "regions", "error", "best"} < rows[0].keys()
    assert rows == shared_fields(expected, rows[0])


def test_rows_without_an_image_are_error_rows():
    batch = {"path": ["a.png", "", "x" * 5000, "../b.png"], "bytes": [None, b"", b"", QUERY.read_bytes()]}
    rows = Scorer(REFERENCE)(batch).to_pylist()
    assert [row["status"] for row in rows] == ["error", "error", "error", "ok"]
    assert rows[0]["error"].startswith("a.png: ")
    with pytest.raises(priqa.Error, match="query or path"):
        Scorer(REFERENCE)({"image": []})


def test_each_row_comes_once_although_a_worker_is_killed(views, tmp_path):
    import ray

    for index in range(20):
        (views / f"b/{index}.png").write_bytes(QUERY.read_bytes())
    started, killed = tmp_path / "started", tmp_path / "killed"
    started.mkdir()

    class Mortal(Scorer):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.batches = 0
            (started / str(os.getpid())).touch()

        def __call__(self, batch):
            rows, self.batches = super().__call__(batch), self.batches + 1
            if self.batches == 2:
                try:
                    killed.mkdir()
                except FileExistsError:
                    return rows
                os.kill(os.getpid(), signal.SIGKILL)
            return rows

    model = os.environ.get("PRIQA_MODEL")
    options = {"references": {str(REFERENCE): REFERENCE.read_bytes()}, "model": model and Path(model).read_bytes()}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1"):
        files = ray.data.read_binary_files(str(views), include_paths=True, override_num_blocks=12)
        pool = ray.data.ActorPoolStrategy(size=2)
        rows = files.map_batches(Mortal, fn_constructor_kwargs=options, compute=pool, batch_size=2).take_all()
    assert killed.exists() and len(list(started.iterdir())) >= 2
    expected = command_rows(views, "-r", REFERENCE, "--viewpoints", "none", code=3)
    assert len(rows) == 24 and shared_fields(rows, rows[0]) == shared_fields(expected, rows[0])
