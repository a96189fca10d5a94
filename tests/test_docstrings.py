import ast
import inspect
import re
from pathlib import Path

import pytest

import sapwood
from sapwood import datasets

PUBLIC = {name: getattr(module, name) for module in (sapwood, datasets) for name in module.__all__}
ESTIMATORS = [name for name, member in PUBLIC.items() if hasattr(member, "fit")]


def documented_parameters(kind):
    """Those in the class's docstring, or in its parent's if it lists none."""
    _, heading, rest = inspect.getdoc(kind).partition("Parameters\n----------\n")
    if not heading:
        return documented_parameters(kind.__base__)
    return [line.partition(" : ")[0] for line in rest.split("\n\n")[0].splitlines() if not line.startswith(" ")]


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_and_method_has_a_docstring(name):
    member = PUBLIC[name]
    methods = inspect.getmembers(member, inspect.isfunction) if inspect.isclass(member) else []
    assert member.__doc__
    assert [each for each, method in methods if not (each.startswith("_") or method.__doc__)] == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_documents_each_of_its_parameters_once(name):
    assert sorted(documented_parameters(PUBLIC[name])) == sorted(inspect.signature(PUBLIC[name]).parameters)


def test_every_part_of_the_engine_opens_with_a_sentence():
    lacking = []
    for path in (Path(sapwood.__file__).parent / "engine").rglob("*.py"):
        module = ast.parse(path.read_text("utf-8"))
        members = [each for node in module.body if isinstance(node, ast.ClassDef) for each in node.body]
        for node in module, *module.body, *members:
            # An emitter is described where its intrinsic is declared.
            is_emitter = any("emitter" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))
            is_described = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and not is_emitter
            if is_described and not re.match(r"[A-Z`](\S* ){2,}.*\.$", (ast.get_docstring(node) or "").split("\n")[0]):
                lacking.append(f"{path.name}: {getattr(node, 'name', '')}")
    assert lacking == []
