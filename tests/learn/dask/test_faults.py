"""A fit on a cluster survives a lost worker, and cleans up after an interrupt."""

import os
import signal
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood import RandomForestClassifier
from sapwood.runtime.progress import Progress

pytestmark = pytest.mark.skipif(os.name != "posix", reason="kills processes by signal")
X = np.random.default_rng(0).normal(size=(6000, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0


def fit(memory):
    with dask.config.set({"sapwood.worker-memory": memory}):
        return RandomForestClassifier(4, random_state=0).fit(da.from_array(X, (1500, 4)), da.from_array(Y, 1500))


@contextmanager
def once_past(share, action):
    """Act when the progress bar first passes a share, and give all the shares that it showed."""
    shown = []

    def show(self, done):
        shown.append(done)
        if done > share >= max(shown[:-1], default=0):
            action()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "show", show)
        yield shown


@pytest.mark.parametrize(("memory", "share"), [(None, 0.2), ("2MB", 0.3)], ids=["whole", "by levels"])
def test_killing_a_worker_changes_nothing(client, memory, share):
    expected, victim = fit(memory), min(client.wait_for_workers(2) or client.run(os.getpid).values())
    with once_past(share, lambda: os.kill(victim, signal.SIGKILL)) as shown:
        disturbed = fit(memory)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert_array_equal(disturbed.predict_proba(-X), expected.predict_proba(-X))
    assert shown == sorted(shown)
    assert shown[-1] == pytest.approx(1)


@pytest.mark.parametrize("memory", [None, "2MB"], ids=["whole", "by levels"])
def test_ctrl_c_frees_the_cluster(client, memory):
    with once_past(0.2, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt) as kept:
        fit(memory)
    for _ in range(300):
        if not (held := sum(client.run(lambda dask_worker: len(dask_worker.data)).values())):
            break
        time.sleep(0.1)
    assert (held, client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))) == (0, 0)
    assert kept.traceback  # whose frames still refer to the fit's futures
