"""Impurity, gain and gain ratio, with the numbers put into their formulas."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sapwood.analysis.steps.document import Line
from sapwood.analysis.steps.trials import Part, Trial
from sapwood.engine import ABSOLUTE_ERROR, ENTROPY, ERROR, GINI, POISSON, SQUARED_ERROR
from sapwood.explain.text.numerals import word_fixed, word_number
from sapwood.explain.text.wording import word_condition, word_outputs, word_value
from sapwood.model.tasks.base import Task

NAMES = {
    GINI: "Gini",
    ENTROPY: "entropy",
    ERROR: "classification error",
    SQUARED_ERROR: "mean squared error",
    ABSOLUTE_ERROR: "mean absolute error",
    POISSON: "half Poisson deviance",
}
SUMMED = {SQUARED_ERROR: "(y − mean)²", ABSOLUTE_ERROR: "|y − median|", POISSON: "y ln(y / mean)"}
_MOST_BRANCHES = 12


def word_weight(weight: float) -> str:
    """A count, which weights or divided rows can make a fraction."""
    return word_number(float(weight), min(weight / 2000, 0.005))


@dataclass(frozen=True)
class Formulas:
    """Writes the arithmetic of one node."""

    task: Task
    criterion: int
    split_information: str
    by_ratio: bool
    decimals: int  # for classes; a regression's numbers have any scale, so they get six digits

    def number(self, number: float) -> str:
        text = word_fixed(number, self.decimals) if self.task.classes else word_number(number, abs(number) / 2e5)
        return "−" + text[1:] if text.startswith("-") else text

    def counts(self, part: Part) -> str:
        """The weight of each class that is present, or in a regression the whole weight."""
        if self.task.classes is None:
            return f"weight {word_weight(part.weight)}"
        return word_outputs(
            ("; " if self.task.count > 1 else ", ").join(
                f"{word_value(label)}: {word_weight(count)}"
                for label, count in zip(labels.tolist(), counts.tolist(), strict=True)
                if count
            )
            for labels, counts in zip(self.task.classes, part.counts, strict=True)
        )

    def impurity(self, part: Part) -> str:
        if self.task.classes is None:
            terms = f"{self.number(part.impurity * part.weight)}/{word_weight(part.weight)}"
        else:
            each = [_impurity_terms(counts[counts > 0], part.weight, self.criterion) for counts in part.counts]
            terms = each[0] if len(each) == 1 else f"1/{len(each)} × ({' + '.join(f'({one})' for one in each)})"
        return f"{terms} = {self.number(part.impurity)}"

    def trial(self, trial: Trial, whole: Part, unit: float) -> Iterator[Line]:
        """A test's children, its gain, and its gain ratio if the tree goes by that."""
        name, known, shown = NAMES[self.criterion], trial.known or whole, trial.parts[:_MOST_BRANCHES]
        for part in shown:
            where = word_condition(part.condition) if part.condition else ""
            yield Line(f"where {where} ({self.counts(part)}): {name}", self.impurity(part), 2)
        terms = [f"{_share(part.weight, known.weight)} × {self.number(part.impurity)}" for part in shown]
        if rest := trial.parts[_MOST_BRANCHES:]:
            terms.append(self.number(sum(part.weight * part.impurity for part in rest) / known.weight))
            yield Line(f"the other {len(rest):,} branches, each times its share, add up to {terms[-1]}", level=2)
        gain, weights = f"{self.number(known.impurity)} − ({' + '.join(terms)})", [part.weight for part in trial.parts]
        label = "gain"
        if not math.isclose(known.weight, whole.weight):
            yield Line(f"where it is known ({self.counts(known)}): {name}", self.impurity(known), 2)
            label, gain = f"{label}, times the known share", f"{_share(known.weight, whole.weight)} × ({gain})"
            weights.append(whole.weight - known.weight)
        if trial.n_cuts > 1:
            label += f", less the penalty for {trial.n_cuts:,} thresholds"
            gain += f" − log₂({trial.n_cuts}) / {word_weight(whole.weight / unit)}"
        yield Line(label, f"{gain} = {self.number(trial.gain)}", 2)
        if self.by_ratio:
            yield from self._ratio(trial, weights, whole.weight)
        if trial.penalty_factor != 1:
            measure, rating = ("gain ratio", trial.gain_ratio) if self.by_ratio else ("gain", trial.gain)
            product = (
                f"{trial.penalty_factor:.4g} × {self.number(rating)} = {self.number(trial.penalty_factor * rating)}"
            )
            yield Line(f"{measure} after the category penalty, which takes off what chance explains", product, 2)

    def _ratio(self, trial: Trial, weights: list[float], total: float) -> Iterator[Line]:
        divisor = self.number(trial.split_information)
        if self.split_information == "log_branches":
            yield Line("split information", f"log₂({len(weights)}) = {divisor}", 2)
        else:
            terms = f"{_impurity_terms(weights, total, ENTROPY)} = " if len(weights) <= _MOST_BRANCHES else ""
            yield Line("split information", terms + divisor, 2)
        yield Line("gain ratio", f"{self.number(trial.gain)}/{divisor} = {self.number(trial.gain_ratio)}", 2)


def _share(part: float, whole: float) -> str:
    return f"{word_weight(part)}/{word_weight(whole)}"


def _impurity_terms(counts: Iterable[Any], total: float, criterion: int) -> str:
    if criterion == ERROR:
        return f"1 − {_share(max(counts), total)}"
    shares = [_share(count, total) for count in counts]
    if criterion == GINI:
        return " − ".join(["1", *(f"({share})²" for share in shares)])
    return "−" + " − ".join(f"{share} × log₂({share})" for share in shares)
