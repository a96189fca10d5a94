"""Choose a model's threshold on answers for rows that did not teach it."""

from copy import copy
from decimal import ROUND_DOWN, ROUND_UP, Context
from typing import Any

import numpy as np

from sapwood.analysis.evaluation import answer_rows, answered_out_of_bag, evaluations_in_full
from sapwood.analysis.held_out import share_seen
from sapwood.analysis.scores.base import Answered
from sapwood.data.table import Table
from sapwood.estimators.base import BaseModel
from sapwood.explain.arguments import check_share
from sapwood.explain.text.numerals import word_number, word_rows
from sapwood.learn.forest.out_of_bag import answers_left_out
from sapwood.learn.metrics import as_population, read_in_full
from sapwood.model.estimator import model_of
from sapwood.model.fitted import FittedModel
from sapwood.runtime.warning import warn

_ROUNDING = 1e-12
_FEWEST_FLAGGED = 20


def deciding_by[Model: BaseModel](model: Model, **parameters: Any) -> Model:
    """Return a copy of a fitted model that decides otherwise, without the scores of its old answers."""
    twin = copy(model).set_params(**parameters)
    model_of(twin)  # raises if they do not suit its classes
    return twin


def _honest_answers(model: FittedModel, data: tuple[Any, Any, Any]) -> list[Answered]:
    rows = as_population(model, read_in_full(model, data, warns=True))
    left_out = answers_left_out(model, rows) if model.is_forest else None
    if left_out and (answered := answered_out_of_bag(model, rows, left_out[0])):
        return answered
    if share_seen(model, data[0], rows):
        raise ValueError(
            "The model learned from these rows, so a threshold chosen on them would not hold on new ones. Pass rows "
            "that were held out"
            + ", or exactly those of a fit with bootstrap=True." * model.is_forest
            + "." * (not model.is_forest)
        )
    return answer_rows(model, rows)


def _best_row(table: Table, aim: str, wanted: float) -> int:
    """Return the row of `thresholds` that meets the aim. Row 0 flags nothing, which can only cost least."""
    if aim != "share" and np.isnan(table["recall"]).all():
        raise ValueError("These rows have no case of the class of interest. Pass rows that have some.")
    if aim == "cost":
        first = int(table["threshold"][1] >= 1)  # every threshold flags a probability of 1
        return first + int(table["cost"][first:].argmin())
    values = table[aim][1:]
    meets = np.flatnonzero(values <= wanted + _ROUNDING if aim == "share" else values >= wanted - _ROUNDING)
    if not len(meets):
        best, way = (values[0], ROUND_UP) if aim == "share" else (values.max(), ROUND_DOWN)
        nearest = f"{'least' if aim == 'share' else 'most'} is {Context(3, way).create_decimal(repr(float(best)))}"
        raise ValueError(
            f"No threshold gives {aim}={wanted} on these rows: the {nearest}. Ask for that, or use a finer model."
        )
    if aim == "precision":  # of those with the most recall, the one that flags fewest
        return 1 + int(meets[table["recall"][1:][meets].argmax()])
    return 1 + int(meets[0 if aim == "recall" else -1])


def choose_threshold[Model: BaseModel](
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    recall: float | None = None,
    precision: float | None = None,
    share: float | None = None,
    pos_label: Any = None,
) -> Model:
    """A copy of a classifier whose `decision_threshold` gives a wanted recall, precision or share of the rows.

    Parameters
    ----------
    model : fitted tree or forest
    X, y, sample_weight
        Held-out rows; or a forest's training rows, which are then answered out of bag. Other training rows are refused.
    recall, precision, share : float, default=None
        One of these: at least this recall, with the fewest rows flagged; at least this precision, with the most recall;
        or at most this share of the rows flagged. With none, the threshold of least cost.
    pos_label : label, default=None
        The class to flag; by default the model's class of interest.

    Examples
    --------
    >>> from sapwood import RandomForestClassifier
    >>> from sapwood.datasets import load_titanic
    >>> X, y = load_titanic(return_X_y=True)
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> choose_threshold(forest, X, y, recall=0.9).decision_threshold < 0.3
    True
    """
    aims = {"recall": recall, "precision": precision, "share": share}
    return find_threshold(model, (X, y, sample_weight), aims, pos_label)[0]


def find_threshold[Model: BaseModel](
    model: Model, data: tuple[Any, Any, Any], given: dict[str, Any], pos_label: Any = None
) -> tuple[Model, dict[str, float]]:
    """Do as `choose_threshold`, and also return what the threshold gives on the answers that chose it."""
    fitted = model_of(model, "choose_threshold")
    if len(aims := [(name, value) for name, value in given.items() if value is not None]) > 1:
        raise ValueError(f"A threshold can meet one aim. Leave out {aims[0][0]} or {aims[1][0]}.")
    ((aim, wanted),) = aims or [("cost", 1.0)]
    check_share(aim, wanted, may_be_one=True)
    if not fitted.classes or fitted.task.count > 1 or (fitted.positive is None and pos_label is None):
        raise ValueError("choose_threshold needs a classifier of one output, with two classes or a pos_label.")
    answered = _honest_answers(fitted, data)
    found: Any = evaluations_in_full(fitted, answered, pos_label)[0]
    row, threshold = _best_row(found.thresholds, aim, float(wanted)), 0.0
    if row + 1 < len(found.thresholds):
        # Any number down to the next probability flags the same rows, so it may be a short one.
        high, low = found.thresholds["threshold"][row : row + 2].clip(max=1).tolist()
        short = float(word_number((low + high) / 2, (high - low) / 4))
        threshold = short if low < short <= high else high
    if aim == "precision":  # the first few rows of any ranking may all be cases
        n_flagged = int((answered[0].shares_of(np.full(found.n_rows, found.positive)) >= threshold).sum())
        if n_flagged < _FEWEST_FLAGGED:
            warn(f"Only {word_rows(n_flagged)} gave precision={wanted}, so it may be luck. Ask for less, or add rows.")
    named = {} if pos_label is None else {"pos_label": pos_label}
    figures = {name: float(found.thresholds[name][row]) for name in ("share", "precision", "recall", "cost")}
    return deciding_by(model, decision_threshold=threshold, **named), figures
