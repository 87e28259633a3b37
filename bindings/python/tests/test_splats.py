import json
from pathlib import Path

import pytest

import priqa

SPLAT = Path(__file__).parents[3] / "tests/data/fuzz/splat/plain.ply"


@pytest.fixture
def cameras(tmp_path):
    matrices = [[[1, 0, 0, 0.1 * step], [0, -1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]] for step in range(-2, 3)]
    frames = [{"file_path": f"{number}.png", "transform_matrix": own} for number, own in enumerate(matrices)]
    (tmp_path / "transforms.json").write_text(json.dumps({"w": 160, "h": 160, "fl_x": 160, "frames": frames}))
    return tmp_path / "transforms.json"


def test_a_splat_is_drawn_and_passes_against_its_own_views(engine, cameras, tmp_path):
    steps = []
    priqa.render(SPLAT, cameras, tmp_path / "photos", progress=lambda *step: steps.append(step))
    assert steps[-1] == (5, 5) and len(list(tmp_path.glob("photos/*.png"))) == 5
    (result,) = priqa.inspect(engine, SPLAT, tmp_path / "photos", cameras, views=2, clean=tmp_path / "clean.ply")
    assert (result["gaussians"], result["views"], result["contradicted"]) == (16, 2, 0) and result["score"] > 0.8
    assert (tmp_path / "clean.ply").read_bytes() == SPLAT.read_bytes()


def test_a_file_that_is_no_splat_is_named(cameras, tmp_path):
    with pytest.raises(priqa.Error, match=r"transforms\.json.*no SOG"):
        priqa.render(cameras, cameras, tmp_path / "out")
