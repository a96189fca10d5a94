"""Where machine code comes from. Each test has a copy of the package, whose engine is cut down to one kernel."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import sapwood
from sapwood.engine.compiler.levels import portable_levels, usable_levels

CALLER = """
import numpy as np
from sapwood.engine.compiler.kernels import kernel
from sapwood.engine.compiler.structs import Longs, Struct
from sapwood.engine.inner.deeper.callee import step

class Numbers(Struct):
    values: Longs

@kernel
def pick(numbers: Numbers, index: int) -> int:
    return numbers.values[index] + step()

def answer(index=0):
    return pick(Numbers(values=np.zeros(9, np.int64)[:2]), index)
"""
CALLEE = "from sapwood.engine.compiler.kernels import inline\n@inline\ndef step(): return {}\n"
SCRIPT = "from sapwood.engine.inner.caller import answer; print(answer())"
WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None; "


class Install:
    def __init__(self, folder):
        self.folder, self.engine = folder, folder / "site/sapwood/engine"
        for part in "runtime", "engine/compiler":
            source = Path(sapwood.__file__).parent / part
            shutil.copytree(source, self.engine.parent / part, ignore=shutil.ignore_patterns("__pycache__"))
        (self.engine / "inner/deeper").mkdir(parents=True)
        for package in self.engine, self.engine.parent:
            (package / "__init__.py").touch()
        (self.engine / "inner/caller.py").write_text(CALLER)
        self.set_step(1)

    def set_step(self, step):
        (self.engine / "inner/deeper/callee.py").write_text(CALLEE.format(step))

    def start(self, script=SCRIPT, **variables):
        own = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "SAPWOOD_"))}
        own |= {"PYTHONPATH": self.folder / "site", "XDG_CACHE_HOME": self.folder / "home", **variables}
        environment = {name: str(value) for name, value in own.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([sys.executable, "-B", "-c", script], env=environment, text=True, **pipes)

    def run(self, script=SCRIPT, **variables):
        return self.start(script, **variables).communicate()[0].strip()

    def archives(self):
        return sorted(self.folder.rglob("*.zip"))

    def ship(self, level):
        assert self.run(SAPWOOD_LEVEL=level) == "1"
        (self.engine / "__pycache__").rename(self.engine / "compiled")


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_code_is_kept_and_made_again_if_it_is_damaged(install):
    assert install.run(SCRIPT + "; import sys; assert 'numba' not in sys.modules") == "1"
    assert install.run(WITHOUT_NUMBA + SCRIPT) == "1"
    (archive,) = install.archives()
    whole = archive.read_bytes()
    for damaged in whole[:-30], whole[:150] + bytes(20) + whole[170:]:
        archive.write_bytes(damaged)
        assert install.run() == "1"
        assert archive.read_bytes() == whole


def test_two_first_runs_at_once_leave_one_sound_archive(install):
    both = [install.start(NUMBA_CACHE_DIR=install.folder / "chosen") for _ in range(2)]
    assert [run.communicate()[0] for run in both] == ["1\n"] * 2
    assert list((install.folder / "chosen/sapwood").iterdir()) == install.archives()
    assert install.run(WITHOUT_NUMBA + SCRIPT, NUMBA_CACHE_DIR=install.folder / "chosen") == "1"


def test_an_install_that_cannot_be_written_to_caches_in_the_users_folder_or_nowhere(install):
    (install.engine / "__pycache__").touch()  # unlike a permission, a file in the way stops root too
    assert (install.run(XDG_CACHE_HOME=install.engine / "__init__.py"), install.archives()) == ("1", [])
    assert install.run() == "1"
    assert [path.parent for path in install.archives()] == [install.folder / "home/sapwood"]


def test_editing_a_callee_in_a_subfolder_compiles_its_caller_again(install):
    assert install.run() == "1"
    install.set_step(22)
    assert (install.run(), len(install.archives())) == ("22", 1)


def test_shipped_code_of_a_lower_level_runs_but_not_once_the_source_differs(install):
    install.ship("baseline")
    (install.engine / "inner/caller-checkpoint.py").write_text("an editor's copy")
    assert install.run(WITHOUT_NUMBA + SCRIPT) == "1"
    assert "Unset SAPWOOD_LEVEL" in install.run(WITHOUT_NUMBA + SCRIPT, SAPWOOD_LEVEL="native")
    install.set_step(22)
    assert "takes Numba" in install.run(WITHOUT_NUMBA + SCRIPT)
    assert install.run() == "22"


def test_shipped_code_that_the_processor_lacks_is_not_run(install):
    if len(usable_levels()) == 1:
        pytest.skip("this processor has only the baseline")
    install.ship(usable_levels()[0].name)
    plain = "import llvmlite.binding as llvm; llvm.get_host_cpu_features = dict; "
    assert "takes Numba" in install.run(WITHOUT_NUMBA + plain + SCRIPT)
    assert install.run(plain + SCRIPT) == "1"
    assert portable_levels()[-1].name in install.archives()[0].name


def test_a_source_that_changes_after_its_import_is_not_compiled(install):
    edit = f"open({str(install.engine / 'inner/deeper/callee.py')!r}, 'a').write('# new')"
    assert "Start Python again" in install.run(SCRIPT.replace("; ", f"; {edit}; "))


def test_bounds_checks_raise_and_do_not_use_shipped_code(install):
    install.ship("baseline")
    beyond = SCRIPT.replace("answer()", "answer(2)")
    assert install.run(beyond) == "1"
    assert install.run(beyond, NUMBA_BOUNDSCHECK=1).endswith("IndexError: index is out of bounds")


def test_numbas_own_settings_change_nothing(install):
    assert install.run(NUMBA_DISABLE_JIT=1, NUMBA_CPU_NAME="no-such", NUMBA_OPT=0) == "1"


def test_an_unknown_level_is_refused(install):
    assert "SAPWOOD_LEVEL is 'fast'. On this processor, unset it or choose from" in install.run(SAPWOOD_LEVEL="fast")


def test_ctrl_c_ends_the_compiler_and_leaves_nothing(install):
    (temporary := install.folder / "temporary").mkdir()
    run = install.start(TMPDIR=temporary)
    while run.poll() is None and not (compilers := psutil.Process(run.pid).children()):
        time.sleep(0.01)
    time.sleep(0.2)  # for the others to start
    run.send_signal(signal.SIGINT)
    assert run.communicate()[0].strip().endswith("KeyboardInterrupt")
    assert not any(each.is_running() for each in compilers)
    assert (install.archives(), list(temporary.iterdir())) == ([], [])
