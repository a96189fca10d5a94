"""An entry is what a model file says of one estimator. `docs/reference/model-file.md` describes the format."""

from typing import Any, NamedTuple

from sapwood.model.fitted import FittedModel


class Entry(NamedTuple):
    """This is an estimator as data: its class's name, its parameters, and what a fit gave it."""

    kind: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]  # the fitted ones that do not follow from the model, by their keys in the file
    model: FittedModel
