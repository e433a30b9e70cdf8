import os
import signal
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell starts a background job with Ctrl-C ignored, and the tests that interrupt a call would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public reference data, which the repository does not hold."""
    folder = os.environ.get("LINREG_REFERENCE_DATA")
    if not folder:
        pytest.skip("LINREG_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)
