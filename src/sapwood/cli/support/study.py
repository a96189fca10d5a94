"""What `compare`, `rank` and `steps` share. They study a table, and save no model."""

from typing import TYPE_CHECKING, Any

from sapwood.cli.support.output import tell
from sapwood.cli.support.paths import check_outputs

if TYPE_CHECKING:
    from sapwood.cli.support.dataset import Cases


def to_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def read_with_notes(data: str, target: str, columns: dict[str, Any], reading: dict[str, Any]) -> Cases:
    from sapwood.cli.support.dataset import read_cases

    check_outputs({}, data)
    cases = read_cases(data, target, columns, reading)
    for note in cases.notes:
        tell(note)
    tell(f"The task is {cases.task}.")
    return cases
