import shutil
from pathlib import Path

from PIL import Image, ImageFilter

import priqa

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_blurred_and_an_unreadable_frame_are_left_out_of_the_export(engine, tmp_path):
    (capture := tmp_path / "capture").mkdir()
    shutil.copy(EXAMPLES / "reference.png", capture / "a.png")
    shutil.copy(EXAMPLES.parent / "tests/data/clean.png", capture / "b.png")
    Image.open(capture / "b.png").filter(ImageFilter.GaussianBlur(2)).save(capture / "c.png")
    (capture / "d.png").write_text("no image")
    rows = priqa.check(engine, capture, export=tmp_path / "set")
    assert [(row["faults"], row["keep"]) for row in rows] == [([], True), ([], True), (["blurred"], False), ([], False)]
    assert "d.png" in rows[3]["error"]
    assert sorted(file.name for file in tmp_path.glob("set/images/*")) == ["a.png", "b.png"]
