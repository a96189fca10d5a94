"""Why a forest gives each row its answer."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.data.matrix import Matrix
from sapwood.explain.text.numerals import word_count, word_mean, word_points, word_rate, word_share
from sapwood.explain.text.reasons import Explanations, dense_blocks
from sapwood.explain.text.wording import word_cell, word_value
from sapwood.model.fitted import FittedModel
from sapwood.model.shapley import expected_values, shapley_values

_MOST_COLUMNS = 5
_NO_PARTS = "with oblique=True, no column's part is known exactly"
_NEGLIGIBLE = 1e-9  # of the largest move: rounding error


def explain_votes(forest: FittedModel, matrix: Matrix) -> Explanations:
    """Each encoded row's answer, the trees' vote, and the columns with the largest Shapley values."""
    task, n_trees, bases = forest.task, len(forest.trees), expected_values(forest)
    is_oblique = any(tree.is_oblique for tree in forest.trees)
    trees, texts, positive = word_count(n_trees, "tree"), Explanations(), forest.decision.positive
    for block in dense_blocks(matrix, len(task.of_slots)):
        means = forest.mean(block)
        moves = np.zeros_like(means[:, None]) if is_oblique else shapley_values(forest, block)
        votes = replace(forest, votes=True).mean(block) * n_trees if task.classes else means
        for row, cells in enumerate(block):
            lines = []
            for output, (start, size) in enumerate(zip(task.starts, task.sizes, strict=True)):
                choice = int(forest.decision.choose(means[row, start : start + size]))
                slot = start + (choice if positive is None else positive)
                mean, base = float(means[row, slot]), float(bases[slot])
                if task.classes is None:
                    spread = float(np.abs(moves[row, :, slot]).max()) or np.inf
                    answer = f"{word_mean(mean, spread)}, the mean of {trees}"
                    usual = word_mean(base, spread)
                elif positive is not None:
                    label, name = (word_value(task.classes[0].item(code)) for code in (choice, positive))
                    answer, usual = f"{label} ({name}: {word_rate(mean)}), by {trees}", word_rate(base)
                else:
                    label = word_value(task.classes[output].tolist()[choice])
                    answer = f"{label} ({word_share(mean)}), the vote of {votes[row, slot]:,.0f} of {trees}"
                    usual = word_share(base)
                lines.append(f"output {output}: {answer}" if task.count > 1 else answer)
                if is_oblique:
                    lines.append(f"  the average row gets {usual}; {_NO_PARTS}")
                else:
                    lines += _word_moves(forest, cells, moves[row, :, slot], usual)
            texts.append("\n".join(lines))
    return texts


def _word_moves(forest: FittedModel, cells: NDArray[Any], moves: NDArray[np.float64], usual: str) -> list[str]:
    def word(move: float) -> str:
        return word_points(move) if forest.task.classes else f"{'−' if move < 0 else '+'}{word_mean(abs(move))}"

    sizes = np.abs(moves)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _NEGLIGIBLE * sizes.max())]
    lines = [f"  {word(moves[i])}: {word_cell(forest.schema.columns[i], cells[i])}" for i in order[:_MOST_COLUMNS]]
    if len(rest := order[_MOST_COLUMNS:]):
        lines.append(f"  {word(moves[rest].sum())}: {word_count(len(rest), 'more column')}")
    return [f"  the average row gets {usual}" + (", and these moved it:" if lines else " too"), *lines]
