"""Exact, fast decision trees and random forests that take real tables as they are."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sapwood import datasets
    from sapwood.analysis.compare import compare
    from sapwood.analysis.evaluation import evaluate
    from sapwood.analysis.measures.columns import gain_ratio, information_gain, mutual_information
    from sapwood.analysis.measures.counts import classification_error, entropy, gini
    from sapwood.analysis.measures.split_table import split_table
    from sapwood.analysis.report.page import report
    from sapwood.analysis.steps.worked_steps import worked_steps
    from sapwood.analysis.thresholds import choose_threshold
    from sapwood.data.files.tables import read_table
    from sapwood.data.table import Table
    from sapwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
    from sapwood.estimators.forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from sapwood.estimators.optimal import OptimalTreeClassifier, OptimalTreeRegressor
    from sapwood.estimators.saving import load
    from sapwood.estimators.textbook import C45Classifier, HuntClassifier, ID3Classifier
    from sapwood.estimators.tree import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )
    from sapwood.explain.draw.boundary import plot_boundary
    from sapwood.explain.draw.graphviz import export_graphviz
    from sapwood.explain.draw.plot_tree import plot_tree
    from sapwood.explain.draw.plots import plot_importances, plot_oob_curve, plot_pruning
    from sapwood.explain.draw.svg import export_svg
    from sapwood.explain.text.ask import ask
    from sapwood.explain.text.indented import export_text
    from sapwood.explain.text.outline import outline
    from sapwood.export.json import export_json
    from sapwood.export.onnx.model import export_onnx
    from sapwood.export.python.module import export_python
    from sapwood.export.sklearn.from_sklearn import from_sklearn
    from sapwood.export.sklearn.to_sklearn import to_sklearn
    from sapwood.export.sql.expression import export_sql

__version__ = "0.1.0"
__all__ = [
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "HuntClassifier",
    "ID3Classifier",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Table",
    "ask",
    "choose_threshold",
    "classification_error",
    "compare",
    "datasets",
    "entropy",
    "evaluate",
    "export_graphviz",
    "export_json",
    "export_onnx",
    "export_python",
    "export_sql",
    "export_svg",
    "export_text",
    "from_sklearn",
    "gain_ratio",
    "gini",
    "information_gain",
    "load",
    "mutual_information",
    "outline",
    "plot_boundary",
    "plot_importances",
    "plot_oob_curve",
    "plot_pruning",
    "plot_tree",
    "read_table",
    "report",
    "split_table",
    "to_sklearn",
    "worked_steps",
]

# A name loads its module, and so NumPy and scikit-learn, when it is first used.
_MODULES = {
    "data.table": "Table",
    "explain.draw.boundary": "plot_boundary",
    "explain.draw.graphviz": "export_graphviz",
    "explain.draw.plot_tree": "plot_tree",
    "explain.draw.svg": "export_svg",
    "explain.draw.plots": "plot_importances plot_oob_curve plot_pruning",
    "estimators.forest": "ExtraTreesClassifier ExtraTreesRegressor RandomForestClassifier RandomForestRegressor",
    "estimators.chaid": "CHAIDClassifier CHAIDRegressor",
    "analysis.thresholds": "choose_threshold",
    "estimators.optimal": "OptimalTreeClassifier OptimalTreeRegressor",
    "estimators.saving": "load",
    "estimators.textbook": "C45Classifier HuntClassifier ID3Classifier",
    "estimators.tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
    "analysis.compare": "compare",
    "analysis.evaluation": "evaluate",
    "explain.text.ask": "ask",
    "explain.text.indented": "export_text",
    "explain.text.outline": "outline",
    "export.sklearn.from_sklearn": "from_sklearn",
    "export.json": "export_json",
    "export.onnx.model": "export_onnx",
    "export.python.module": "export_python",
    "export.sql.expression": "export_sql",
    "export.sklearn.to_sklearn": "to_sklearn",
    "analysis.measures.columns": "gain_ratio information_gain mutual_information",
    "analysis.measures.counts": "classification_error entropy gini",
    "analysis.measures.split_table": "split_table",
    "analysis.steps.worked_steps": "worked_steps",
    "analysis.report.page": "report",
    "data.files.tables": "read_table",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
    module = import_module(f"sapwood.{_HOMES.get(name, name)}")
    globals()[name] = found = getattr(module, name) if name in _HOMES else module
    return found


# CPython maps and unmaps a block of its stack whenever calls cross the end of one, which can add a tenth of a second to
# SciPy's import. A frame this large gets a new block with room for all the imports below it.
__getattr__.__code__ = __getattr__.__code__.replace(co_stacksize=2**14)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
