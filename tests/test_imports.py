import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sapwood
from sapwood import engine
from sapwood.engine import binned
from sapwood.engine.compiler.structs import Struct
from sapwood.model.estimator import Estimator

PACKAGE = Path(sapwood.__file__).parent

# A folder imports only from those before it, so there can be no cycle.
FOLDERS = [
    "runtime",
    "data",
    "datasets",
    "engine",
    "model",
    "learn",
    "explain",
    "estimators",
    "export",
    "analysis",
    "cli",
]
ENGINE = ["compiler", "inputs", "tree", "node", "tasks", "split", "prune", "grow", "binned", "predict", "optimal"]
KNOW_THE_LAYOUT = {"model/codec.py", "model/file/blocks.py", "model/file/checks.py"}


def imports_of(folder):
    """The full name of everything that a folder's files import, inside functions too."""
    for path in (PACKAGE / folder).rglob("*.py") if (PACKAGE / folder).is_dir() else [PACKAGE / folder]:
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def test_importing_the_package_loads_only_the_standard_library():
    script = "import sys; before = set(sys.modules); import sapwood; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names} == {"sapwood"}


@pytest.mark.parametrize("name", sapwood.__all__)
def test_public_names_load_on_use(name):
    assert getattr(sapwood, name).__name__.split(".")[-1] == name


def test_every_folder_has_a_place_in_the_order():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(FOLDERS)


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_run_one_way(folder):
    names = {name.split(".")[1] for name in imports_of(folder) if name.startswith("sapwood.")}
    homes = {sapwood._HOMES.get(name, name).split(".")[0] for name in names - {"__version__"}}
    assert homes <= set(FOLDERS[: FOLDERS.index(folder) + 1])


def test_only_the_code_generator_imports_numba():
    users = {path for path in PACKAGE.rglob("*.py") for name in imports_of(path) if name.startswith("numba")}
    assert {path.parent for path in users} == {PACKAGE / "engine/compiler/codegen"}
    script = "import sys, sapwood; sapwood.C45Classifier().fit([[0], [1]], [0, 1]); print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_the_engine_loads_with_only_the_builds_requirements():
    script = "import sys, sapwood.engine, sapwood.engine.binned; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"narwhals", "scipy", "sklearn", "polars", "tqdm"} & set(loaded)


def test_private_names_of_libraries_come_from_one_module_each():
    private = re.compile(
        r"^\s*(from|import) (llvmlite\.(?!binding\b|ir\b)|numba\.(?!extending)|sklearn[\w.]*(\._| import _))",
        re.MULTILINE,
    )
    assert [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("removal", "module"),
    [
        ("import numba.core.imputils as m; del m.lower_getattr_generic", "engine.compiler.codegen.compat"),
        ("import sklearn.utils._param_validation as m; del m.RealNotInt", "estimators.base"),
    ],
)
def test_a_private_name_that_has_gone_is_one_clear_error(removal, module):
    run = subprocess.run([sys.executable, "-c", f"{removal}; import sapwood.{module}"], capture_output=True, text=True)
    assert re.search(f"ImportError: Sapwood needs .*{removal.rpartition('.')[2]}, which", run.stderr)


@pytest.mark.parametrize("folder", ENGINE)
def test_the_engines_imports_run_one_way(folder):
    assert {path.parent.name for path in PACKAGE.glob("engine/*/__init__.py")} == set(ENGINE)
    used = {name.split(".")[2] for name in imports_of(f"engine/{folder}") if name.startswith("sapwood.engine.")}
    assert used <= set(ENGINE[: ENGINE.index(folder) + 1])


def test_the_rest_reaches_the_engine_only_through_its_interface():
    allowed = {f"{module.__name__}.{name}" for module in (engine, binned) for name in module.__all__}
    for path in set(PACKAGE.rglob("*.py")) - set((PACKAGE / "engine").rglob("*.py")):
        used = {name for name in imports_of(path) if name.startswith("sapwood.engine")} - allowed
        if path.relative_to(PACKAGE).as_posix() in KNOW_THE_LAYOUT:
            used = {name for name in used if not name.startswith("sapwood.engine.tree.nodes")}
        else:
            assert not re.search(r'\.nodes\["|\.cells\["|ranks\.struct|as_struct', path.read_text("utf-8")), path
        assert not used, path


def test_no_struct_is_part_of_the_interface():
    offered = [getattr(module, name) for module in (engine, binned) for name in module.__all__]
    assert not [each for each in offered if isinstance(each, type) and issubclass(each, Struct)]


def test_only_estimators_use_their_private_members():
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    kinds = [getattr(sapwood, name) for name in sapwood.__all__]
    fitted = [kind().fit(X, y) for kind in kinds if isinstance(kind, type) and issubclass(kind, Estimator)]
    private = {name for each in [*fitted, fitted[0].tree_] for name in dir(each) if re.match("_[a-z]", name)}
    assert {"_fitted_model", "_settings", "_tree"} <= private
    for path in set(PACKAGE.rglob("*.py")) - {*PACKAGE.glob("estimators/*.py"), PACKAGE / "model/view.py"}:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls", "super()"):
                assert node.attr not in private, f"{path}:{node.lineno}"


def test_no_model_is_typed_any_or_judged_by_its_name():
    faults = re.compile(r"\b(model|estimator|forest|tree): Any\b|type\((model|estimator|self)\)\.__name__(\.| ==| in)")
    assert [path for path in PACKAGE.rglob("*.py") if faults.search(path.read_text("utf-8"))] == []
