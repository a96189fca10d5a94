"""Exact, fast decision trees and random forests that take real tables as they are."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sapwood import datasets
    from sapwood.analysis.compare import compare
    from sapwood.analysis.evaluation import evaluate
    from sapwood.data.table import Table
    from sapwood.draw.boundary import plot_boundary
    from sapwood.draw.graphviz import export_graphviz
    from sapwood.draw.plot_tree import plot_tree
    from sapwood.draw.plots import plot_importances, plot_oob_curve, plot_pruning
    from sapwood.draw.svg import export_svg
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
    from sapwood.explain.ask import ask
    from sapwood.explain.text import export_text
    from sapwood.export.from_sklearn import from_sklearn
    from sapwood.export.json import export_json
    from sapwood.export.onnx import export_onnx
    from sapwood.export.python import export_python
    from sapwood.export.sql import export_sql
    from sapwood.export.to_sklearn import to_sklearn
    from sapwood.measures.columns import gain_ratio, information_gain, mutual_information
    from sapwood.measures.counts import classification_error, entropy, gini
    from sapwood.measures.split_table import split_table
    from sapwood.measures.worked_steps import worked_steps
    from sapwood.page.report import report
    from sapwood.reading.tables import read_table

__version__ = "0.1.0"
__all__ = [
    "C45Classifier",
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

# A name loads its module, and so NumPy, Numba and scikit-learn, when it is first used.
_MODULES = {
    "data.table": "Table",
    "draw.boundary": "plot_boundary",
    "draw.graphviz": "export_graphviz",
    "draw.plot_tree": "plot_tree",
    "draw.svg": "export_svg",
    "draw.plots": "plot_importances plot_oob_curve plot_pruning",
    "estimators.forest": "ExtraTreesClassifier ExtraTreesRegressor RandomForestClassifier RandomForestRegressor",
    "estimators.optimal": "OptimalTreeClassifier OptimalTreeRegressor",
    "estimators.saving": "load",
    "estimators.textbook": "C45Classifier HuntClassifier ID3Classifier",
    "estimators.tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
    "analysis.compare": "compare",
    "analysis.evaluation": "evaluate",
    "explain.ask": "ask",
    "explain.text": "export_text",
    "export.from_sklearn": "from_sklearn",
    "export.json": "export_json",
    "export.onnx": "export_onnx",
    "export.python": "export_python",
    "export.sql": "export_sql",
    "export.to_sklearn": "to_sklearn",
    "measures.columns": "gain_ratio information_gain mutual_information",
    "measures.counts": "classification_error entropy gini",
    "measures.split_table": "split_table",
    "measures.worked_steps": "worked_steps",
    "page.report": "report",
    "reading.tables": "read_table",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
    module = import_module(f"sapwood.{_HOMES.get(name, name)}")
    globals()[name] = found = getattr(module, name) if name in _HOMES else module
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
