"""The engine's calls and results, against the command's rows and files."""

import copy
import dataclasses
import inspect
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import CLEAN, QUERY, REFERENCE, ROOT, command_rows

import priqa
from priqa import _training


@pytest.fixture(scope="module")
def corner():
    mask = np.zeros((10, 10), bool)
    mask[:5, :5] = True
    return mask


def read(file):
    return np.asarray(Image.open(file))


def test_a_result_is_the_commands_row_and_files(engine, references, corner, tmp_path):
    Image.fromarray(corner).save(tmp_path / "ignore.png")
    options = ["--npy", "--keep", 30, "--roi", "10,20,300,90", "--ignore", tmp_path / "ignore.png"]
    (row,) = command_rows(QUERY, "-r", REFERENCE, "-o", tmp_path / "out", *options)
    result = engine.assess(QUERY, references, ignore=corner)

    assert (result.status, engine.model_name, engine.precision) == (row["status"], row["model"], row["precision"])
    for name, tolerance in [
        ("score", 1e-6),
        ("fidelity", 1e-6),
        ("overlap", 1e-6),
        ("sharpness", 1e-3),
        ("color_shift", 1e-2),
    ]:
        assert getattr(result, name) == pytest.approx(row[name], abs=tolerance)
    assert result.regions
    for box, printed in zip([*result.regions, result.roi(10, 20, 300, 90)], row["regions"] + row["rois"], strict=True):
        assert dataclasses.asdict(box) == pytest.approx(printed, abs=1e-6)
    for name, folder in [
        ("map", "quality_map"),
        *((name, name) for name in ("fidelity_map", "partial_map", "partial_mask")),
    ]:
        assert np.array_equal(getattr(result, name), np.load(tmp_path / "out" / folder / "query.npy"))
    assert np.array_equal(result.loss_mask(QUERY, keep=0.3), read(tmp_path / "out/masks/query.png") > 0)
    assert np.array_equal(result.heatmap(QUERY), read(tmp_path / "out/heatmap/query.png"))


def test_score_is_one_float_and_warns_without_overlap(result):
    assert priqa.score(QUERY, REFERENCE) == result.score
    with pytest.warns(UserWarning, match="do not overlap"):
        priqa.score(np.zeros((50, 50, 3)), [REFERENCE])


def test_weights_spare_what_is_right_and_drop_what_is_ignored(engine, references, result, pixels, corner):
    weights, (height, width, _) = result.weights(), pixels.shape
    smeared = np.abs(pixels.astype(int) - read(CLEAN)[..., :3]).max(2) > 20
    assert (weights.dtype, weights.shape) == (np.float32, (height, width))
    assert 0 <= weights.min() and weights.max() <= 1
    assert weights[smeared].mean() < weights[~smeared].mean() - 0.3
    ignoring = engine.assess(pixels, references, ignore=torch.from_numpy(corner)).weights()
    assert not ignoring[: height // 2, : width // 2].any() and ignoring[height // 2 + 5 :].any()


def test_loss_masks_count_only_the_foreground(engine, references, result, pixels):
    assert np.array_equal(result.loss_mask(), result.loss_mask(above=0.7)) and result.loss_mask().mean() > 0.8
    assert np.array_equal(result.loss_mask(keep=50), result.loss_mask(keep=0.5))
    assert result.loss_mask(above=0).all() and 0 < result.loss_mask(above=0.7).mean() < 1
    pixels[:, 200:] = 0
    on_black = engine.assess(pixels, references)
    assert on_black.loss_mask(pixels, keep=0.4)[:, :200].mean() == pytest.approx(0.4, abs=0.01)
    assert on_black.loss_mask(keep=0.4)[:, :200].mean() == pytest.approx(0.4, abs=0.03)


def test_a_notebook_shows_the_heat_map(result):
    shown = read(io.BytesIO(result._repr_png_()))
    assert np.array_equal(shown, result.heatmap())
    assert np.abs(shown.astype(int) - result.heatmap(QUERY)).mean() < 8


def test_a_pickled_result_keeps_working(engine, references, corner):
    result = engine.assess(QUERY, references, ignore=corner)
    restored = pickle.loads(pickle.dumps(result))
    fields = [name for name, member in vars(priqa.Result).items() if isinstance(member, property)]
    assert len(fields) >= 11
    for name in fields:
        assert np.array_equal(getattr(restored, name), getattr(result, name)), name
    for name in ("weights", "loss_mask", "heatmap"):
        assert np.array_equal(getattr(restored, name)(), getattr(result, name)()), name
    assert restored.roi(0, 0, 250, 200) == result.roi(0, 0, 250, 200)
    assert priqa.Monitor().observe(restored, 0) == priqa.Monitor().observe(result, 0)
    assert pickle.loads(pickle.dumps(result.regions)) == copy.deepcopy(result).regions


def test_a_damaged_pickle_is_refused(result):
    damaged = bytearray(pickle.dumps(result))
    damaged[len(damaged) // 2] ^= 1
    with pytest.raises(priqa.Error, match="damaged"):
        pickle.loads(damaged)


def test_batches_equal_single_calls(engine, references, result, pixels, corner):
    clean, calls = read(CLEAN)[..., :3], []
    expected = [result.score, engine.assess(clean, references).score]
    stack = np.stack([pixels, clean])
    for batch in (stack, torch.from_numpy(stack).permute(0, 3, 1, 2) / 255, iter([QUERY, clean])):
        results = engine.assess_many(batch, references, progress=lambda *counts: calls.append(counts))
        assert [each.score for each in results] == expected
    assert calls == [(1, 2), (2, 2)] * 3
    assert engine.assess_many([], references) == engine.assess_many(torch.zeros(0, 3, 9, 9), references) == []

    masked = engine.assess(pixels, references, ignore=corner).score
    assert masked != result.score
    for ignore, scores in [(corner, [masked] * 2), (np.stack([corner, corner & False]), [masked, result.score])]:
        assert [each.score for each in engine.assess_many([pixels] * 2, references, ignore=ignore)] == pytest.approx(
            scores
        )


def test_the_reference_that_overlaps_most_is_named(engine, pixels):
    references = engine.prepare(np.stack([np.zeros_like(pixels), read(REFERENCE)[..., :3]]))
    assert (len(references), engine.assess(pixels, references).reference) == (2, 1)


def test_a_folder_is_prepared_and_a_result_shows_both_measures(engine, result, tmp_path):
    (tmp_path / "photo.png").write_bytes(Path(REFERENCE).read_bytes())
    again = engine.assess(QUERY, engine.prepare(tmp_path))
    assert again.merit == min(result.score, result.fidelity) and f"fidelity={result.fidelity:.3f}" in repr(again)


def test_a_partial_map_replaces_the_first_stage(engine, references):
    result = engine.assess(QUERY, references, partial=(np.full((9, 9), 51, np.uint8), np.ones((9, 9), bool)))
    assert (result.overlap, result.partial_map.mean()) == pytest.approx((1, 0.2))


def test_settings_reach_the_library(result):
    fast = priqa.Engine(threads=1, fast=True).assess(QUERY, REFERENCE)
    assert (fast.score, fast.fidelity, fast.fidelity_map) == (result.score, None, None)
    stretched = priqa.Engine(threads=1, minmax=True).assess(QUERY, REFERENCE).map
    assert (stretched.min(), stretched.max()) == (0, 1)


def test_a_missing_model_is_an_error_when_offline(monkeypatch, tmp_path):
    monkeypatch.setenv("PRIQA_MODEL", "")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(priqa.Error) as caught:
        priqa.Engine(offline=True)
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (restored.kind, str(restored)) == ("model_missing", str(caught.value))
    assert restored.file.startswith(str(tmp_path))


MISTAKES = {
    "threads is -1": lambda *_: priqa.Engine(threads=-1),
    "threads is 0": lambda *_: priqa.Engine(threads=0),
    "whole number": lambda *_: priqa.Engine(threads=1.5),
    "f32": lambda *_: priqa.Engine(precision="half"),
    "must be a path": lambda *_: priqa.Engine(4),
    "README.md": lambda *_: priqa.Engine(ROOT / "README.md"),
    "no checkpoint": lambda *_: priqa.Engine(size=64),
    "missing.onnx": lambda *_: priqa.Engine(checkpoint="missing.onnx"),
    "at least one reference": lambda engine, *_: engine.prepare([]),
    "photo 0: an image must be": lambda engine, *_: engine.assess(QUERY, None),
    "another engine": lambda _, references, __: priqa.Engine(threads=1).assess(QUERY, references),
    "query 1: the image is empty": lambda engine, references, _: engine.assess_many([QUERY, np.ones(0)], references),
    "1 entries for 2": lambda engine, references, _: engine.assess_many([QUERY] * 2, references, ignore=[None]),
    "progress must be": lambda engine, references, _: engine.assess_many([QUERY], references, progress=True),
    "every pixel": lambda engine, references, _: engine.assess(QUERY, references, ignore=np.ones((2, 2))),
    "a pair": lambda engine, references, _: engine.assess(QUERY, references, partial=QUERY),
    "covers none": lambda _, __, result: result.roi(9000, 0, 5, 5),
    "x is -1": lambda _, __, result: result.roi(-1, 0, 5, 5),
    "keep is 150": lambda _, __, result: result.loss_mask(keep=150),
    "above is nan": lambda _, __, result: result.loss_mask(above=float("nan")),
    "not both": lambda _, __, result: result.loss_mask(keep=0.5, above=0.5),
    "the query is 9x9": lambda _, __, result: result.heatmap(np.ones((9, 9))),
    "alarm_after is -1": lambda *_: priqa.Monitor(alarm_after=-1),
    "not 'fog'": lambda *_: priqa.Monitor(mute=["covered", "fog"]),
    "time is inf": lambda _, __, result: priqa.Monitor().observe(result, float("inf")),
    "must be a Result": lambda *_: priqa.Monitor().observe(0.9),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_mistakes_raise_the_packages_error(engine, references, result, cause):
    with pytest.raises(priqa.Error, match=cause):
        MISTAKES[cause](engine, references, result)


def test_a_monitor_raises_an_alarm_that_lasts(engine, references):
    sound, covered = engine.assess_many([REFERENCE, np.zeros((250, 370, 3), np.uint8)], references)
    monitor = priqa.Monitor(alarm_after=2)
    first = monitor.observe(sound, 0)
    assert (first.alarm, first.light) == (None, pytest.approx(1, abs=0.01))
    assert (monitor.waiting(1), monitor.waiting(2)) == (None, "stalled")
    alarms = [monitor.observe(covered, time).alarm for time in range(1, 6)]
    assert (alarms[0], alarms[-1]) == (None, "covered")


def test_a_lazy_monitor_scores_only_what_is_new(references):
    monitor, black = priqa.Monitor(alarm_after=1, lazy=True, learn=True), np.zeros((250, 370, 3), np.uint8)
    seen = [monitor.examine(frame, references, time) for time, frame in enumerate([REFERENCE] * 2 + [black] * 2)]
    assert [result is not None for _, result in seen] == [True, False, True, False]
    assert [reading.alarm for reading, _ in seen] == [None, None, None, "covered"]


def test_training_gets_the_engines_own_inputs(engine, result):
    query, reference = _training.Embedded(engine, QUERY), _training.Embedded(engine, REFERENCE)
    again = _training.Embedded.from_features(QUERY, query.features())
    for image in (query, again):
        assert np.array_equal(image.inputs(reference, ["partial_map"])["partial_map"][0, 0], result.partial_map)
    with pytest.raises(priqa.Error, match="no input"):
        query.inputs(reference, ["nothing"])
    whole = _training.Embedded.from_features(REFERENCE, reference.features())
    quality = again.refinement_inputs(engine, QUERY, [whole])["context"][0, -2]
    assert quality.mean() == pytest.approx(result.score, abs=1e-3)


def test_everything_public_has_a_docstring():
    for name in priqa.__all__:
        item = getattr(priqa, name)
        members = [member for name, member in vars(item).items() if not name.startswith("_")]
        members = [member for member in members if member is not None]  # A field's default.
        assert all(inspect.getdoc(each) for each in [item, *members]), name
