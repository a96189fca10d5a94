"""Ctrl-C stops a long fit, and leaves the model as it was."""

import signal
import subprocess
import sys

import pytest

# Alternating classes peel off one row a level, so that each of these trees would take hours.
SCRIPT = """
import signal, sys, threading, time
import numpy as np
import sapwood

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored

def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("sapwood")]

def announce_growth():
    while not any(top.f_back and top.f_back.f_code.co_name == "grow_out" for top in sys._current_frames().values()):
        time.sleep(0.01)
    print("growing", flush=True)

rows = np.arange(500_000)
for model in sapwood.DecisionTreeClassifier(), sapwood.RandomForestRegressor(bootstrap=False, n_jobs=3):
    model.fit([[0, 0], [1, 1]], [5, 7])
    threading.Thread(target=announce_growth).start()
    try:
        model.fit(rows[:, None], rows % 2)
    except KeyboardInterrupt:
        for thread in workers():
            thread.join(20)
        print(len(workers()), "threads,", model.predict([[0, 0], [1, 1]]).astype(int), flush=True)
    print(model.fit([[0], [1]], [2, 3]).predict([[1]]).astype(int), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_tree_and_a_forest():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    deadline = "import signal; signal.alarm(300)\n"  # ends a fit that ignores Ctrl-C, and allows for compiling
    with subprocess.Popen([sys.executable, "-c", deadline + SCRIPT], **pipes) as process:
        try:
            for _ in range(2):
                assert process.stdout.readline() == "growing\n"
                process.send_signal(signal.SIGINT)
                assert process.stdout.readline() == "0 threads, [5 7]\n"
                assert process.stdout.readline() == "[3]\n"
            assert process.stderr.read() == ""
            assert process.wait() == 0
        finally:
            process.kill()
