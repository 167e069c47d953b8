import numpy as np
import pytest
from skimage import data


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def camera():
    return data.camera() / 255


@pytest.fixture(scope="session")
def astronaut():
    return data.astronaut() / 255
