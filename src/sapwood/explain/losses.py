"""Name the loss that a model's curves show."""

from sapwood.learn.recipe import Pruning
from sapwood.model.estimator import Estimator, model_of
from sapwood.model.statistics import Statistics


def name_loss(estimator: Estimator) -> str:
    """Name the loss of a tree's `pruning_table_`, or of a forest's `oob_curve_`."""
    model, asked = model_of(estimator), Pruning.of(estimator)
    if model.classes and not model.is_forest and asked.is_by_brier(model.task, Statistics(model.trees[0]).values_at(0)):
        return "Brier score"
    return model.task.loss_name
