import logging

import pytest
from distributed import Client


@pytest.fixture(scope="module")
def client():
    """A real cluster: worker processes on the loopback address."""
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL
    ) as own:
        yield own
