"""`sapwood fit --scheduler`: a sample tells how to read the files, and the workers read the rest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from sapwood.analysis.evaluation import answer_rows, evaluations
from sapwood.analysis.held_out import HeldOutScore, start_of_latest
from sapwood.cli.support.algorithms import check_settings
from sapwood.cli.support.dataset import (
    Cases,
    as_times,
    cases_of,
    check_counts,
    check_weights,
    divide_counts,
    origin_for,
    rows_with_targets,
)
from sapwood.cli.support.training import Scored, counts_weights, date_to_hold_out, importance_unit
from sapwood.data.files.batches import Origin
from sapwood.data.files.chunks import Chunk, cut_file, read_chunk, with_keys
from sapwood.data.files.columns import Converter, Spelling
from sapwood.data.files.headers import find_columns
from sapwood.data.files.samples import join_samples, sample_chunk
from sapwood.estimators.base import BaseModel, read_unweighted
from sapwood.estimators.on_cluster import check_supported
from sapwood.learn.dask.cluster import open_cluster, partitions_of
from sapwood.learn.metrics import as_population, read_like
from sapwood.learn.pruning.losses import has_rare_class
from sapwood.learn.units import find_copies
from sapwood.model.estimator import model_of

_SAMPLED_CHUNKS, _SAMPLED_CELLS = 16, 2**21
_HELD_SHARE, _HELD_ROWS, _HELD_CELLS = 0.1, 200_000, 2**23  # at most, to score on, and as many again to prune on
_LEARN, _SCORE, _PRUNE, _UNUSED = range(4)


class Rows(NamedTuple):
    X: dict[str, pl.Series]
    y: pl.Series
    weights: Any

    def take(self, rows: Any) -> Rows:
        X = {name: values.gather(rows) for name, values in self.X.items()}
        return Rows(X, self.y.gather(rows), None if self.weights is None else self.weights[rows])


def _hash(columns: Iterable[pl.Series], seed: int) -> Any:
    """Hash each row. Chunks of one file may differ in whether a column's numbers are whole."""
    alike = (each.cast(pl.Float64) if each.dtype.is_numeric() else each.cast(pl.String) for each in columns)
    return pl.DataFrame({str(i): each for i, each in enumerate(alike)}).hash_rows(seed).to_numpy()


@dataclass(frozen=True)
class _Reader:
    origin: Origin
    spellings: dict[str, Spelling]  # of every column that is read
    inputs: list[str]
    source: dict[str, Any]  # names the target, the weight and the counts
    weight_unit: float
    group: str | None
    common: Any  # the hashes of the inputs that repeat by chance
    shares: tuple[float, float]  # to score on, and to prune on
    seed: int
    latest: tuple[str, float, float] | None = None  # a column, the time from which rows are late, and their share

    def _read(self, index: int, chunk: Chunk) -> tuple[Rows, Any, int, int]:
        """The cases and what each is for; and how many rows had a target, and how many had none."""
        origin = self.origin.for_file(chunk.path)
        batch = read_chunk(chunk, origin)
        names = dict(zip(self.spellings, find_columns(list(self.spellings), batch), strict=True))
        spellings = {names[name]: spelling for name, spelling in self.spellings.items()}
        found = Converter(origin, for_model=True).convert(batch, spellings)
        columns = {name: found[own][0] for name, own in names.items()}
        y, amounts = columns[target := self.source["target"]], {}
        kept = rows_with_targets(batch, {names[target]: y}) if y.count() else y.is_not_null()
        for role, check in ("weight", check_weights), ("counts", check_counts):
            if name := self.source[role]:
                given = columns[name].zip_with(kept, kept.cast(columns[name].dtype))  # 0 for a row with no target
                amounts[role] = check(batch.cells(names[name]), given, is_whole_table=False)
        weights = amounts["weight"] / self.weight_unit if "weight" in amounts else None
        rows = Rows(columns, y, weights).take(np.flatnonzero(kept))
        if "counts" in amounts and len(rows.y):
            chunks, weights = divide_counts(amounts["counts"][kept.to_numpy()], rows.weights)
            rows = rows.take(chunks)._replace(weights=np.ones(len(chunks)) if weights is None else weights)
        inputs = {name: rows.X[name] for name in self.inputs}
        return rows._replace(X=inputs), self._assign(rows.X, index), y.count(), y.null_count()

    def _assign(self, columns: dict[str, pl.Series], index: int) -> Any:
        """A hash decides, so that a group's rows, and a row's copies, go one way in whichever files they lie."""
        hashes = _hash((columns[name] for name in ([self.group] if self.group else self.inputs)), self.seed)
        is_alone = columns[self.group].is_null() if self.group else np.isin(hashes, self.common)
        at_random = np.random.default_rng([self.seed, index]).random(len(hashes))
        draws = np.where(is_alone | (bool(self.source["counts"]) and not self.group), at_random, hashes / 2.0**64)
        scored, pruned = self.shares
        if self.latest is None:
            return np.select([draws < scored, draws < scored + pruned], [_SCORE, _PRUNE], _LEARN)
        name, start, share = self.latest
        times = as_times(columns[name])
        scored = min(scored / share, _HELD_SHARE * 2 if self.group else 1)  # a group that is scored is not learned
        is_early = (times < start) & ((draws >= scored) | (self.group is None))
        roles = [(times >= start) & (draws < scored), is_early & (draws >= 1 - pruned), is_early]
        return np.select(roles, [_SCORE, _PRUNE, _LEARN], _UNUSED)

    def held_out(self, index: int, chunk: Chunk) -> tuple[Rows, Rows, int, int]:
        rows, roles, n_rows, n_blank = self._read(index, chunk)
        return rows.take(np.flatnonzero(roles == _SCORE)), rows.take(np.flatnonzero(roles == _PRUNE)), n_rows, n_blank

    def to_learn(self, index: int, chunk: Chunk) -> tuple[Any, ...]:
        rows, roles, _, _ = self._read(index, chunk)
        return tuple(rows.take(np.flatnonzero(roles == _LEARN)))


def _join(parts: list[Rows]) -> Rows:
    def joined(columns: list[pl.Series]) -> pl.Series:
        return pl.concat([each.alias("x").to_frame() for each in columns], how="vertical_relaxed")["x"]

    X = {name: joined([part.X[name] for part in parts]) for name in parts[0].X}
    weights = None if parts[0].weights is None else np.concatenate([part.weights for part in parts])
    rows = Rows(X, joined([part.y for part in parts]), weights)
    return rows if weights is None else rows.take(np.flatnonzero(weights))


class ClusterCases:
    """`sample` says how each column is read."""

    def __init__(
        self, name: str, files: list[Path], target: str, columns: Mapping[str, Any], reading: Mapping[str, Any]
    ) -> None:
        self._origin = origin_for(name, target, columns, reading)
        with open_cluster("Sampling the files") as cluster:
            cuts = cluster.gather([cluster.submit(cut_file, path, self._origin.for_file(path)) for path in files])
            self._chunks = with_keys([chunk for chunks in cuts for chunk in chunks])
            chosen = self._chunks[:: -(-len(self._chunks) // _SAMPLED_CHUNKS)]
            n_cells = _SAMPLED_CELLS // len(chosen)
            samples = cluster.gather([cluster.submit(sample_chunk, each, self._origin, n_cells) for each in chosen])
        self._n_rows = np.mean([n_rows for _, n_rows in samples]) * len(self._chunks)  # about
        batch = join_samples([batch for batch, _ in samples])
        batch.origin.name = f"a sample of {name}"
        self.sample: Cases = cases_of(batch, target, columns)

    def fit_and_score(self, model: BaseModel) -> tuple[Scored, Rows | None]:
        """Some rows stay out of the fit, to prune on and to score on. Return the scores, and the first one's rows.

        The latest rows are scored after a fit of their own, so that the model itself learns from them.
        """
        cases, prunes = self.sample, _defer_pruning(model)
        if prunes and cases.is_classes and has_rare_class(cases.y.unique_counts().to_numpy()):
            model.pruning = "chi2"  # alone, a validation set with few rare rows keeps many lucky splits
        reader, unfitted = self._make_reader(model, prunes), clone(model)
        times, latest, late_rows = cases.times if cases.times is not None else date_to_hold_out(cases), None, None
        if times is not None and (start := start_of_latest(known := as_times(times.drop_nulls()))) is not None:
            late_rows = self._fit(unfitted, replace(reader, latest=(times.name, start, np.mean(known >= start))))
            latest = _score(unfitted, late_rows, f"the latest rows by {times.name!r}")
        if cases.times is not None:
            self._fit(model, replace(reader, shares=(0.0, reader.shares[1])))
            return Scored(latest), None
        rows = self._fit(model, reader)
        score = _score(model, rows, f"{len(rows.y):,} rows that were kept out of the fit")
        return Scored(score, latest), rows if score else None

    def _make_reader(self, model: BaseModel, prunes: bool) -> _Reader:
        cases, seed = self.sample, model.random_state or 0
        n_cases = self._n_rows * (1 if cases.counts is None else len(cases.for_folds().y) / len(cases.y))
        share = min(_HELD_SHARE, min(_HELD_ROWS, _HELD_CELLS / len(cases.X)) / n_cases)
        group = next(iter(cases.grouped_by), None)
        others = [cases.source[role] for role in ("target", "weight", "counts")]
        names = [*cases.X, *others, group, None if cases.times is None else cases.times.name]
        hashes, units = _hash(cases.X.values(), seed), find_copies(read_unweighted(model, cases.X, cases.y))
        one_each = hashes if units is None else hashes[np.unique(units, return_index=True)[1]]
        distinct, counts = np.unique(one_each, return_counts=True)
        return _Reader(
            self._origin,
            {name: cases.spellings[name] for name in names if name},
            list(cases.X),
            cases.source,
            importance_unit(cases) if counts_weights(model) else 1.0,
            group,
            distinct[counts > 1],
            (share, share * prunes),
            seed,
        )

    def _fit(self, model: BaseModel, reader: _Reader) -> Rows:
        """Fit and prune, and return the rows to score on."""
        with open_cluster("Reading the files") as cluster:
            found = cluster.gather([cluster.submit(reader.held_out, *each) for each in enumerate(self._chunks)])
        to_score, to_prune, counts, blanks = map(list, zip(*found, strict=True))
        self._note_totals(sum(counts), sum(blanks))
        model.fit(partitions_of(reader.to_learn, self._chunks), None)
        if len((validation := _join(to_prune)).y):
            model.__dict__.update(vars(model.prune("reduced_error", *validation)))
        return _join(to_score)

    def _note_totals(self, n_rows: int, n_blank: int) -> None:
        """Make the sample's notes and source tell of all the files."""
        cases = self.sample
        cases.source.update(rows=n_rows, rows_read=n_rows + n_blank)
        cases.notes[:] = [
            note for note in cases.notes if not re.search("no target(?!.*keep-missing)|were judged", note)
        ]
        if n_blank:
            cases.notes.append(f"Left out {n_blank:,} of the rows, which have no target.")
        cases.notes.append(f"The columns were judged, and their blanks counted, on {len(cases.y):,} of the rows.")


def _score(model: BaseModel, rows: Rows, method: str) -> HeldOutScore | None:
    if not len(rows.y):
        return None
    fitted = model_of(model)
    answered = answer_rows(fitted, as_population(fitted, read_like(fitted, rows)))
    return HeldOutScore(method, evaluations(fitted, answered)[0])


def _defer_pruning(model: BaseModel) -> bool:
    """Take pruning by reduced error out of the fit, since a cluster does it afterwards. Return whether it was there."""
    if getattr(model, "pruning", None) != "reduced_error":
        return False
    model.pruning = None
    return True


def settings_for_cluster(algorithm: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Add a cluster's defaults, and refuse what it cannot do."""
    if algorithm == "cart":
        settings = {"pruning": "reduced_error"} | settings
    model = check_settings(algorithm, settings)
    _defer_pruning(model)
    check_supported(model, in_python=False)
    return settings
