import signal

import numpy as np
import pytest

from sapwood.engine.grow import workspace

pytest_plugins = ["support.fitted_trees"]


@pytest.fixture(autouse=True, scope="session")
def _hear_ctrl_c():
    """A job that a shell starts in the background ignores the signal."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _dirty_memory():
    """A grower's uncleared arrays start as noise or as NaN, so that a kernel that counts on zeros fails."""
    allocate, random = workspace.uncleared, np.random.default_rng(0)

    def dirty(length, dtype, is_filled=False):
        array = allocate(length, dtype)
        start = array.view(np.uint8)[: 2**18]
        start[:] = 255 if random.random() < 0.5 else np.frombuffer(random.bytes(len(start)), np.uint8)
        return array

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workspace, "uncleared", dirty)
        yield
