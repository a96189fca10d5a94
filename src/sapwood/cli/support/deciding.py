"""The options that make a classifier's decision. They name classes as text, which only the classes can settle."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import typer

from sapwood.cli.support.flags import Flags, flag

DECIDING: Flags = {
    "pos_label": flag("CLASS", "The class of interest.  [default: the rarer of two]", "--positive"),
    "costs": flag("TRUE:PREDICTED=N", "The cost of an error; others cost 1. Repeatable.", "--cost", kind=list[str]),
    "decision_threshold": flag(
        "P", "Answer the class of interest from this probability up.", "--threshold", kind=float
    ),
}
PRIOR: Flags = {
    "class_prior": flag(
        "CLASS=P", "A class's true share, if the rows were sampled by class. Repeatable.", "--prior", kind=list[str]
    )
}


def _find(text: str, labels: list[Any]) -> list[Any]:
    """Return the classes that a text names: as it is spelled, or else in any case, or as a number."""
    found = [label for label in labels if str(label) == text]
    found = found or [label for label in labels if str(label).casefold() == text.strip().casefold()]
    with suppress(ValueError):
        found = found or [label for label in labels if label == float(text)]
    return found


def _not_a_class(text: str, labels: list[Any], option: str) -> typer.BadParameter:
    return typer.BadParameter(f"{text!r} does not name the classes, which are {labels[:10]}.", param_hint=option)


def read_class(text: str, labels: list[Any], option: str) -> Any:
    if len(found := _find(text, labels)) != 1:
        raise _not_a_class(text, labels, option)
    return found[0]


def _split_number(text: str, option: str, example: str) -> tuple[str, float]:
    names, equals, number = text.rpartition("=")
    with suppress(ValueError):
        if equals:
            return names, float(number)
    raise typer.BadParameter(f"{text!r} is not of the form {example}.", param_hint=option)


def _read_cost(text: str, labels: list[Any]) -> tuple[tuple[Any, Any], float]:
    names, cost = _split_number(text, "--cost", "bad:good=5")
    sides = ((names[:at], names[at + 1 :]) for at, sign in enumerate(names) if sign == ":")  # a class may hold a colon
    pairs = [(true, predicted) for one, two in sides for true in _find(one, labels) for predicted in _find(two, labels)]
    if ":" not in names:
        raise typer.BadParameter(f"{text!r} is not of the form TRUE:PREDICTED=N.", param_hint="--cost")
    if len(pairs) != 1:
        raise _not_a_class(names, labels, "--cost")
    return pairs[0], cost


def read_deciding(given: Mapping[str, Any], labels: list[Any]) -> dict[str, Any]:
    """Return the parameters that these options set."""
    found = {name: given[name] for name in ("decision_threshold",) if name in given}
    if not 0 <= found.get("decision_threshold", 0) <= 1:
        raise typer.BadParameter("It is a probability, from 0 to 1.", param_hint="--threshold")
    if "pos_label" in given:
        found["pos_label"] = read_class(given["pos_label"], labels, "--positive")
    if "costs" in given:
        found["costs"] = dict(_read_cost(text, labels) for text in given["costs"])
    if "class_prior" in given:
        shares = (_split_number(text, "--prior", "bad=0.02") for text in given["class_prior"])
        found["class_prior"] = {read_class(name, labels, "--prior"): share for name, share in shares}
    return found
