"""Bring the description in an older model file up to the present format."""

from typing import Any


def migrate(description: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_version_1(description) if version == 1 else description


def _from_version_1(description: dict[str, Any]) -> dict[str, Any]:
    """Columns had no counts of rows, nor years. A forest had one bootstrap, which drew rows by their weights."""
    for column in description["columns"]:
        column += [], None
    if (forest := description["forest"]) is None:
        return description
    n_rows, stored, digests = (forest["attributes"][name] for name in ("n_rows", "bootstrap", "digests"))
    if stored or digests:
        weights, draws = stored["tuple"] if stored else (None, None)
        design = stored and {"tuple": [n_rows, weights, None, draws, True]}
        for run in description["trees"]:
            run["attributes"]["draws"] = {"tuple": [n_rows, design, digests["tuple"][0] if digests else -1]}
    return description
