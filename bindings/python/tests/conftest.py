import numpy as np
import pytest
from PIL import Image
from support import CLEAN, QUERY, REFERENCE

import priqa


@pytest.fixture(scope="session")
def engine():
    return priqa.Engine(threads=1)


@pytest.fixture(scope="session")
def references(engine):
    return engine.prepare([REFERENCE])


@pytest.fixture(scope="session")
def result(engine, references):
    return engine.assess(QUERY, references)


@pytest.fixture
def pixels():
    return np.array(Image.open(QUERY).convert("RGB"))


@pytest.fixture
def views(tmp_path):
    """Two viewpoints with two candidates each, one of which is no image."""
    contents = {"a/clean.png": CLEAN.read_bytes(), "b/text.png": b"text"}
    for name in ("a/clean.png", "a/smeared.png", "b/smeared.png", "b/text.png"):
        (tmp_path / "views" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "views" / name).write_bytes(contents.get(name, QUERY.read_bytes()))
    return tmp_path / "views"
