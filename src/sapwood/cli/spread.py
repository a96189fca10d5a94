"""`sapwood fit --scheduler`: a sample tells how to read the files, and the workers read the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import typer

from sapwood.cli.algorithms import check_settings
from sapwood.cli.cases import Cases, cases_of, check_weights, origin_for, rows_with_targets
from sapwood.distributed.cluster import open_cluster, partitions_of
from sapwood.estimators.on_cluster import check_supported
from sapwood.estimators.scoring import encode_like
from sapwood.evaluate.held_out import HeldOutScore, usual_answer
from sapwood.evaluate.scores import score_answers
from sapwood.reading.batches import Origin
from sapwood.reading.columns import Converter, Spelling
from sapwood.reading.headers import find_columns
from sapwood.reading.pieces import Piece, cut_file, read_piece, with_keys
from sapwood.reading.samples import join_samples, sample_piece

_SAMPLED_PIECES, _SAMPLED_CELLS = 16, 2**21
_HELD_SHARE, _HELD_ROWS, _HELD_CELLS = 0.1, 200_000, 2**23  # at most, to score on, and as many again to prune on
_LEARN, _SCORE, _PRUNE = range(3)


class Rows(NamedTuple):
    X: dict[str, pl.Series]
    y: pl.Series
    weights: Any

    def take(self, kept: Any) -> "Rows":
        X = {name: values.filter(kept) for name, values in self.X.items()}
        return Rows(X, self.y.filter(kept), None if self.weights is None else self.weights[kept])


@dataclass(frozen=True)
class _Reader:
    origin: Origin
    spellings: dict[str, Spelling]  # of the inputs, the target and the weight
    target: str
    weight: str | None
    shares: tuple[float, float]  # to score on, and to prune on
    seed: int

    def _read(self, place: int, piece: Piece) -> tuple[Rows, Any, int]:
        """The rows with a target, what each is for, and how many had none."""
        origin = self.origin.for_file(piece.path)
        batch = read_piece(piece, origin)
        names = dict(zip(self.spellings, find_columns(list(self.spellings), batch), strict=True))
        spellings = {names[name]: spelling for name, spelling in self.spellings.items()}
        found = Converter(origin, for_model=True).convert(batch, spellings)
        X = {name: found[own][0] for name, own in names.items()}
        y, weights = X.pop(self.target), None
        kept = rows_with_targets(batch, {names[self.target]: y}) if y.count() else y.is_not_null()
        if self.weight:
            given = X.pop(self.weight)
            given = given.zip_with(kept, kept.cast(given.dtype))  # 0 for a row with no target
            weights = check_weights(batch.cells(names[self.weight]), given, is_whole_table=False)
        draws = np.random.default_rng([self.seed, place]).random(int(kept.sum()))
        roles = np.select([draws < self.shares[0], draws < sum(self.shares)], [_SCORE, _PRUNE], _LEARN)
        return Rows(X, y, weights).take(kept.to_numpy()), roles, y.null_count()

    def held_out(self, place: int, piece: Piece) -> tuple[Rows, Rows, int, int]:
        rows, roles, n_blank = self._read(place, piece)
        return rows.take(roles == _SCORE), rows.take(roles == _PRUNE), len(roles), n_blank

    def to_learn(self, place: int, piece: Piece) -> tuple[Any, ...]:
        rows, roles, _ = self._read(place, piece)
        return tuple(rows.take(roles == _LEARN))


def _join(parts: list[Rows]) -> Rows:
    def joined(columns: list[pl.Series]) -> pl.Series:
        return pl.concat([each.alias("x").to_frame() for each in columns], how="vertical_relaxed")["x"]

    X = {name: joined([part.X[name] for part in parts]) for name in parts[0].X}
    weights = None if parts[0].weights is None else np.concatenate([part.weights for part in parts])
    rows = Rows(X, joined([part.y for part in parts]), weights)
    return rows if weights is None else rows.take(weights > 0)


class SpreadCases:
    """`sample` says how each column is read."""

    def __init__(
        self, name: str, files: list[Path], target: str, columns: Mapping[str, Any], reading: Mapping[str, Any]
    ) -> None:
        self._origin = origin_for(name, target, columns, reading)
        with open_cluster("Sampling the files") as cluster:
            cuts = cluster.gather([cluster.submit(cut_file, path, self._origin.for_file(path)) for path in files])
            self._pieces = with_keys([piece for pieces in cuts for piece in pieces])
            chosen = self._pieces[:: -(-len(self._pieces) // _SAMPLED_PIECES)]
            n_cells = _SAMPLED_CELLS // len(chosen)
            samples = cluster.gather([cluster.submit(sample_piece, each, self._origin, n_cells) for each in chosen])
        self._n_rows = np.mean([n_rows for _, n_rows in samples]) * len(self._pieces)  # about
        batch = join_samples([batch for batch, _ in samples])
        batch.origin.name = f"a sample of {name}"
        self.sample: Cases = cases_of(batch, target, columns)

    def fit_and_score(self, model: Any) -> tuple[HeldOutScore | None, Rows | None]:
        """Some rows stay out of the fit, to prune on and to score on. Return the score and its rows, if any did."""
        cases, prunes = self.sample, _defer_pruning(model)
        share = min(_HELD_SHARE, min(_HELD_ROWS, _HELD_CELLS / len(cases.X)) / self._n_rows)
        target, weight = cases.source["target"], cases.source["weight"]
        spellings = {name: cases.spellings[name] for name in [*cases.X, target, weight] if name}
        reader = _Reader(self._origin, spellings, target, weight, (share, share * prunes), model.random_state or 0)
        with open_cluster("Reading the files") as cluster:
            found = cluster.gather([cluster.submit(reader.held_out, *each) for each in enumerate(self._pieces)])
        to_score, to_prune, counts, blanks = map(list, zip(*found, strict=True))
        held_out, validation = _join(to_score), _join(to_prune)
        self._note_totals(sum(counts), sum(blanks))

        model.fit(partitions_of(reader.to_learn, self._pieces), None)
        if len(validation.y):
            vars(model).update(vars(model.prune("reduced_error", *validation)))
        return (_score(model, held_out), held_out) if len(held_out.y) else (None, None)

    def _note_totals(self, n_rows: int, n_blank: int) -> None:
        """Make the sample's notes and source tell of all the files."""
        cases = self.sample
        cases.source.update(rows=n_rows, rows_read=n_rows + n_blank, fingerprint=None)
        cases.notes[:] = [note for note in cases.notes if "with no target" not in note]
        if n_blank:
            cases.notes.append(f"Left out {n_blank:,} of the rows, which have no target.")
        cases.notes.append(f"The columns were judged, and their blanks counted, on {len(cases.y):,} of the rows.")


def _score(model: Any, rows: Rows) -> HeldOutScore:
    outputs, n_rows = model._model().outputs, len(rows.y)
    weights = np.ones(n_rows) if rows.weights is None else rows.weights
    truth, answers = encode_like(outputs, rows.y, n_rows)[:, 0], model._mean(rows.X)
    is_known = truth >= 0 if outputs.classes else slice(None)
    usual = usual_answer(truth[is_known], weights[is_known], outputs.sizes[0] if outputs.classes else 0)
    scores = (score_answers(truth, each, weights) for each in (answers, np.broadcast_to(usual, answers.shape)))
    return HeldOutScore(f"{n_rows:,} rows that were kept out of the fit", n_rows, *scores)


def _defer_pruning(model: Any) -> bool:
    """Take pruning by reduced error out of the fit, since a cluster does it afterwards. Return whether it was there."""
    if getattr(model, "pruning", None) != "reduced_error":
        return False
    model.pruning = None
    return True


def settings_for_cluster(algorithm: str, settings: dict[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Add a cluster's defaults, and refuse what it cannot do."""
    if "group" in columns:
        raise typer.BadParameter("It is not supported with --scheduler.", param_hint="--group")
    if algorithm == "cart":
        settings = {"pruning": "reduced_error"} | settings
    model = check_settings(algorithm, settings)
    _defer_pruning(model)
    check_supported(model, in_python=False)
    return settings
