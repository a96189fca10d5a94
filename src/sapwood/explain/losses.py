"""Name the loss that a model's curves show."""

from sapwood.engine import GINI
from sapwood.learn.pruning.methods import scored_loss
from sapwood.learn.recipe import Pruning
from sapwood.model.estimator import Estimator, model_of


def name_loss(estimator: Estimator) -> str:
    """Name the loss of a tree's `pruning_table_`, or of a forest's `oob_curve_`."""
    model = model_of(estimator)
    if not model.is_forest and scored_loss(Pruning.of(estimator), model.trees[0]).criterion == GINI:
        return "Brier score"
    return "cost" if model.decision.has_rule else model.task.loss_name
