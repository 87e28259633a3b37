import numpy as np
import pytest
from PIL import Image
from support import QUERY, REFERENCE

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
