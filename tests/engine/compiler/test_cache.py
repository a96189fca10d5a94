import os
import shutil
import subprocess
import sys
from pathlib import Path

import sapwood

SCRIPT = "from sapwood.engine.inputs.random import draw_rows; print(draw_rows(0, 5, 9).sum())"


def start(first="", **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen([sys.executable, "-c", first + SCRIPT], env=environment, text=True, stdout=subprocess.PIPE)


def test_a_cache_file_that_was_cut_short_is_compiled_again(tmp_path):
    start(NUMBA_CACHE_DIR=tmp_path).communicate()
    (compiled,) = tmp_path.rglob("*.nbc")
    compiled.write_bytes(b"")
    assert start(NUMBA_CACHE_DIR=tmp_path).communicate()[0] == "9.0\n"
    assert compiled.stat().st_size > 0


def test_two_first_runs_at_once_leave_a_sound_cache(tmp_path):
    both = [start(NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]
    assert [run.communicate()[0] for run in both] == ["9.0\n"] * 2
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert start(NUMBA_CACHE_DIR=tmp_path).communicate()[0] == "9.0\n"
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")} != {}


def test_an_install_that_cannot_be_written_to_caches_in_the_users_folder(tmp_path):
    install, home = tmp_path / "install", tmp_path / "home"
    shutil.copytree(Path(sapwood.__file__).parent, install / "sapwood", ignore=shutil.ignore_patterns("__pycache__"))
    (
        install / "sapwood" / "engine" / "inputs" / "__pycache__"
    ).touch()  # unlike a permission, a file in the way stops root too
    run = start(PYTHONPATH=install, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="")
    assert run.communicate()[0] == "9.0\n"
    assert len(list(home.rglob("*.nbc"))) == 1


def test_a_full_disk_after_an_upgrade_leaves_no_old_code_in_use(tmp_path):
    install, cache = tmp_path / "install", tmp_path / "cache"
    shutil.copytree(Path(sapwood.__file__).parent, install / "sapwood", ignore=shutil.ignore_patterns("__pycache__"))
    assert start(PYTHONPATH=install, NUMBA_CACHE_DIR=cache).communicate()[0] == "9.0\n"
    seeds = install / "sapwood" / "engine" / "inputs" / "random.py"
    seeds.write_text(seeds.read_text("utf-8").replace("n_rows)] += 1", "n_rows)] += 2"), "utf-8")
    # The small index can be written, and the code that it points to cannot.
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); "
    assert start(full, PYTHONPATH=install, NUMBA_CACHE_DIR=cache).communicate()[0] == "18.0\n"
    assert (len(list(cache.rglob("*.nbi"))), list(cache.rglob("*.nbc"))) == (1, [])
    assert start(PYTHONPATH=install, NUMBA_CACHE_DIR=cache).communicate()[0] == "18.0\n"


def test_editing_a_callee_in_a_subfolder_compiles_its_caller_again(tmp_path):
    shutil.copytree(Path(sapwood.__file__).parent, tmp_path / "sapwood", ignore=shutil.ignore_patterns("__pycache__"))
    engine, head = tmp_path / "sapwood" / "engine", "from sapwood.engine.compiler.jit import inline, kernel\n"
    (engine / "inner").mkdir()
    (engine / "caller.py").write_text(f"{head}from .inner.callee import one\n@kernel\ndef call(): return one()\n")
    for answer in "1", "22":
        (engine / "inner" / "callee.py").write_text(f"{head}@inline\ndef one(): return {answer}\n")
        script = "from sapwood.engine.caller import call; print(call()); raise SystemExit; "
        assert start(script, PYTHONPATH=tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache").communicate()[0] == f"{answer}\n"
