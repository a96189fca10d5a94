"""A model as one SQL expression."""

from collections.abc import Callable, Mapping
from typing import Any

from sapwood.export.chains import Chains
from sapwood.export.file_habits import word_steps
from sapwood.export.portable import Portable
from sapwood.export.sql.conditions import Conditions
from sapwood.export.sql.dialects import DIALECTS, Dialect
from sapwood.model.estimator import Estimator
from sapwood.runtime.warning import warn

MAX_TESTS = 1_000_000
MAX_DIVIDED_DEPTH = 200  # with a stage's terms, within the 1,000 levels of an expression in SQLite and DuckDB
_MAX_TERMS_A_STAGE = 100
_LARGE = 500  # tests
_MAX_NESTING = 9  # of CASE. Before 3.46, SQLite's parser has a stack of 100, of which each takes 6


def export_sql(
    model: Estimator,
    dialect: str = "sqlite",
    *,
    probability_of: Any = None,
    output: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> str:
    """An SQL expression that gives the model's answer, to be used as in `SELECT <expression> FROM passengers`.

    Parameters
    ----------
    model : fitted tree or forest
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
    probability_of : a class, default=None
        Give this class's probability in place of the prediction.
    output : int, default=None
        One of several outputs. By default each has an expression, with commas between them.
    columns : dict, default=None
        The table's name for each of the model's columns that it calls otherwise.

    Examples
    --------
    >>> from sapwood import DecisionTreeClassifier, export_sql
    >>> tree = DecisionTreeClassifier().fit({"wind": [4, 30]}, ["walk", "bus"])
    >>> print(export_sql(tree, "duckdb"))
    CASE
      WHEN NULLIF(CAST("wind" AS DOUBLE), 'NaN') <= 17.0e0 THEN 'walk'
      ELSE 'bus'
    END
    """
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}. Got {dialect!r}.")
    portable = Portable(model, "export_sql")
    outputs = range(portable.task.count)
    if output is not None and output not in outputs:
        raise ValueError(f"output must be None or from 0 to {outputs[-1]}. Got {output!r}.")
    writer = _Writer(portable, DIALECTS[dialect], columns or {})
    text = ",\n".join(writer.expression(each, probability_of) for each in outputs if output in (None, each))
    if portable.labels and probability_of is None and portable.n_nodes > 1 and not writer.n_tests:
        warn(
            "Every leaf gives the same answer, so the SQL is a constant. For a score, pass probability_of "
            "(--probability-of); for a decision, set costs or decision_threshold (--cost, --threshold)."
        )
    if steps := word_steps(writer.conditions.steps_left):
        text = f"/* {steps} */\n{text}"
    return writer.dialect.advice + text if writer.n_tests > _LARGE else text


class _Writer:
    """One tree is a CASE. Anything more is a subquery in stages: the values, then running sums, then the answer."""

    def __init__(self, model: Portable, dialect: Dialect, renamed: Mapping[str, str]) -> None:
        self.model, self.dialect, self.n_tests = model, dialect, 0
        self.conditions = Conditions(model, dialect, renamed)
        self.prefix, self.number = self.conditions.prefix, self.conditions.number

    def _count(self, n_tests: int) -> None:
        self.n_tests += n_tests
        if max(self.n_tests, self.model.n_nodes // 2) > MAX_TESTS:
            raise ValueError(
                f"This {self.model.name} needs more than {MAX_TESTS:,} tests in SQL, "
                "which is the limit. Fit fewer or smaller trees, or use export_onnx."
            )

    def _case(self, chains: Chains, results: Any, spell: Callable[[Any], str]) -> str:
        """A tree, given the result of each of its distinct answers."""
        settled, is_indented = chains.settle(results), len(self.model.trees) == 1

        def join(arms: list[tuple[str, str]], otherwise: str) -> str:
            if not arms:
                return otherwise
            lines = [*(f"WHEN {condition} THEN {result}" for condition, result in arms), f"ELSE {otherwise}"]
            if is_indented:  # a name may hold a line break, so \0 stands for ours until the indents are known
                return "\0".join(["CASE", *lines]).replace("\0", "\0  ") + "\0END"
            return f"CASE {' '.join(lines)} END"

        def write(node: int) -> tuple[list[tuple[str, str]], str, int]:
            """The arms of a CASE, its ELSE, and how deep it nests."""
            links, last = chains.follow(node, settled)
            arms, nesting = [], 1
            self._count(len(links))
            for index, route, child in links:
                condition = self.conditions.write(index, route)
                inner, otherwise, depth = write(child) if settled[child] is None else ([], spell(settled[child]), 0)
                if depth == _MAX_NESTING:
                    arms += [(f"{condition} AND {further}", result) for further, result in inner]
                    inner = []
                arms.append((condition, join(inner, otherwise)))
                nesting = max(nesting, min(depth + 1, _MAX_NESTING))
            return arms, spell(last), nesting

        return join(*write(0)[:2]).replace("\0", "\n")

    def _divided_terms(self, slots: list[int]) -> list[list[str]]:
        """For each slot, what each leaf adds for a row that may be divided."""
        (tree,) = self.model.trees
        zero, one = self.number(0.0), self.number(1.0)
        if (depth := int(tree.tree.depths().max())) > MAX_DIVIDED_DEPTH:
            raise ValueError(
                f"{self.dialect.title} limits the depth of an expression, so a tree that divides rows may be at most "
                f"{MAX_DIVIDED_DEPTH} deep, and this one is {depth:,}. Set max_depth, or use export_python."
            )
        tests, shares = tree.tests(), tree.statistics.branch_shares.tolist()
        terms = [list[str]() for _ in slots]
        stack = [(0, list[str](), list[str]())]
        while stack:
            node, conditions, factors = stack.pop()
            if test := tests.get(node):
                for child, route in zip(test.children, test.routes(), strict=True):
                    condition = self.conditions.write(test.value, route._replace(missing=shares[child] > 0))
                    value, share = self.conditions.value(test.value), self.number(shares[child])
                    factor = f"CASE WHEN {value} IS NULL THEN {share} ELSE {one} END"
                    stack.append((child, [*conditions, condition], [*factors, factor]))
                continue
            for own, amount in zip(terms, tree.answers[tree.answer_of[node], slots].tolist(), strict=True):
                if amount:
                    self._count(2 * len(conditions))
                    product = " * ".join([*factors, self.number(amount)])
                    own.append(f"CASE WHEN {' AND '.join(conditions)} THEN {product} ELSE {zero} END")
        return terms

    def _slots(self, output: int, wanted: Any) -> list[int]:
        task = self.model.task
        slots = list(range(task.starts[output], task.starts[output] + task.sizes[output]))
        if wanted is None:
            return slots
        if task.classes is None:
            raise ValueError(f"A {self.model.name} has no probabilities. Leave probability_of out.")
        for slot, label, given in zip(slots, self.model.labels[output], task.classes[output], strict=True):
            if wanted in (label, given):
                return [slot]
        raise ValueError(f"probability_of must be a class, such as {self.model.labels[output][0]!r}. Got {wanted!r}.")

    def expression(self, output: int, probability_of: Any) -> str:
        model, slots = self.model, self._slots(output, probability_of)
        labels = list(map(self.dialect.label, model.labels[output])) if model.labels and probability_of is None else []
        first_stage = self.conditions.first_stage
        stages = [first_stage] if first_stage else []
        if len(model.trees) > 1:
            terms: list[list[str]] = [[] for _ in slots]
            for chains in map(Chains, model.trees):
                for own, slot in zip(terms, slots, strict=True):
                    own.append(self._case(chains, chains.tree.answers[:, slot], self.number))
            return self._assemble(stages, self._mean(stages, terms, labels, None))
        chains, answers = Chains(model.trees[0]), model.trees[0].answers[:, slots]
        if labels:
            answer = self._case(chains, model.decision.choose(answers), labels.__getitem__)
        else:
            answer = self._case(chains, answers[:, 0], self.number)
        if model.divides_rows and stages:  # only a row that lacks a value pays for a visit to every leaf
            lacks = f"{self.prefix}lacks"
            arms = " ".join(f"WHEN {value} IS NULL THEN 1" for value in self.conditions.values)
            stages.append({name: name for name in first_stage} | {lacks: f"CASE {arms} ELSE 0 END"})
            mixture = self._mean(stages, self._divided_terms(slots), labels, f"{lacks} = 1")
            answer = f"CASE WHEN {lacks} = 1 THEN {mixture} ELSE {answer} END"
        return self._assemble(stages, answer)

    def _mean(self, stages: list[dict[str, str]], terms: list[list[str]], labels: list[str], when: str | None) -> str:
        """Append the stages that add up each slot's terms in order, and return the answer."""
        sums, zero = [f"{self.prefix}s{i}" for i in range(len(terms))], self.number(0.0)
        carried = {name: name for name in (stages[-1] if stages else ())}
        n_terms = max(*map(len, terms), 1)
        step = min(10 + n_terms // 20, _MAX_TERMS_A_STAGE)  # DuckDB plans a sum in time quadratic in its length
        for start in range(0, n_terms, step):
            stages.append(dict(carried))
            for name, own in zip(sums, terms, strict=True):
                total = "\n + ".join([name if start else zero, *own[start : start + step]])
                stages[-1][name] = f"CASE WHEN {when} THEN {total} END" if when else total
        means = [f"{name} / {len(self.model.trees)}" for name in sums]
        return self._choose(means, labels) if labels else means[0]

    def _choose(self, means: list[str], labels: list[str]) -> str:
        """Return the class that the model's decision gives for these probabilities."""
        decision, merits = self.model.decision, dict(enumerate(means))
        for true, predicted, extra in decision.extras:
            merits[predicted] += f" - {means[true]} * {self.number(extra)}"
        flagged = ""
        if decision.threshold is not None and (code := decision.positive) is not None and len(labels) > 1:
            flagged = f"WHEN {means[code]} >= {self.number(decision.threshold)} THEN {labels[code]}"
            del merits[code]
        arms = " ".join(f"WHEN {merit} THEN {labels[code]}" for code, merit in merits.items())
        best = (
            f"CASE {self.dialect.largest(list(merits.values()))} {arms} END" if len(merits) > 1 else labels[min(merits)]
        )
        return f"CASE {flagged} ELSE {best} END" if flagged else best

    def _assemble(self, stages: list[dict[str, str]], answer: str) -> str:
        if not stages:
            return answer
        if len(stages[-1]) > self.dialect.max_columns:
            raise ValueError(
                f"{self.dialect.title} allows {self.dialect.max_columns:,} columns in a query, and this model's "
                f"columns and classes need {len(stages[-1]):,}. Use DuckDB, or export_onnx."
            )
        parts, source = [], ""
        for number, stage in enumerate(stages):
            selected = ",\n  ".join(name if name == text else f"{text} AS {name}" for name, text in stage.items())
            parts.append(f"{self.prefix}stage{number} AS (SELECT\n  {selected}{source}{self.dialect.fence})")
            source = f"\nFROM {self.prefix}stage{number}"
        return "(WITH " + ",\n".join(parts) + f"\nSELECT {answer}{source})"
