"""A bad file is refused. Most of these have a right checksum, as one that was made to do harm would."""

import pickle
import random
import struct
from functools import cache

import numpy as np
import pytest
from support.saved_models import NAMES, answers, fit, rows_for, table

import sapwood
from sapwood.model.file.container import FORMAT_VERSION, MAX_UNPACKED_BYTES, Reader, Writer, compress

pytestmark = pytest.mark.filterwarnings("ignore")
fitted = cache(fit)


@pytest.fixture
def path(tmp_path):
    fitted("hunt").save(tmp_path / "model")
    return tmp_path / "model"


def test_every_cut_and_every_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    for at in [*range(48), *range(48, len(whole), 23)]:
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]:
            path.write_bytes(content)
            with pytest.raises((ValueError, MemoryError), match="model"):
                sapwood.load(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda whole: whole[:-7], "cut off, 7 bytes short"),
        (lambda whole: whole + b"\n", "has been altered"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (lambda whole: b"", "not a Sapwood model"),
        (lambda whole: b"a,b\n1,2\n", "not a Sapwood model"),
        (lambda whole: pickle.dumps(1), "looks like a pickle"),
        (lambda whole: whole[:8] + struct.pack("<I", FORMAT_VERSION + 1) + whole[12:], "Upgrade Sapwood"),
        (lambda whole: whole[:32] + struct.pack("<Q", MAX_UNPACKED_BYTES + 1) + whole[40:], "limits are 256 GiB"),
    ],
)
def test_the_error_names_the_cause(path, change, words):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=words):
        sapwood.load(path)


@pytest.mark.parametrize("count", [100, 2**18])
def test_an_array_is_one_whole_frame(path, count):
    array, writer = np.arange(count), Writer()
    frame = compress(array)
    frames = frame + frame, frame[:-1], frame[: len(frame) // 2], compress(array[1:])
    writer.write(path, [writer.add(array, each) for each in frames])
    reader = Reader(path)
    followed, *damaged = reader.description
    np.testing.assert_array_equal(reader.array(followed), array)
    for reference in damaged:
        with pytest.raises(ValueError, match="wrong size"):
            reader.array(reference)


def rewrite(path, change):
    """Open the file as JSON with arrays in it, let `change` edit that, and seal it again."""
    reader, writer = Reader(path), Writer()
    reader._allowed = 2**40  # a shared array is read more than once

    def convert(value, leaf):
        if isinstance(value, np.ndarray) or (isinstance(value, dict) and "stop" in value):
            return leaf(value)
        if isinstance(value, dict):
            return {key: convert(item, leaf) for key, item in value.items()}
        return [convert(item, leaf) for item in value] if isinstance(value, list) else value

    change(opened := convert(reader.description, reader.array))
    writer.write(path, convert(opened, writer.add))


def change_an_array(opened, draw):
    block = draw.choice(opened["blocks"])
    array = block[name := draw.choice(sorted(block))]
    at, odd = draw.randrange(len(array)), [0, 1, -1, 2, 31, 64, 2**20, 2**31 - 1, -(2**31), 0.5, np.nan, np.inf]
    if draw.random() < 0.1:
        block[name] = np.delete(array, at)
    else:
        old = array[at].item()
        new = draw.choice([draw.choice(odd), draw.choice(array), old + draw.choice([-32, -4, -2, -1, 1, 2, 4, 8, 32])])
        array[at] = np.array(new).astype(array.dtype)


def change_the_description(opened, draw):
    owner, key = opened, draw.choice(sorted(opened))
    while isinstance(owner[key], list | dict) and owner[key] and draw.random() < 0.8:
        owner = owner[key]
        key = draw.choice(sorted(owner) if isinstance(owner, dict) else range(len(owner)))
    if draw.random() < 0.3:
        del owner[key]
    else:
        owner[key] = draw.choice(
            [None, True, -1, 0, 2, 10**12, "", "nominal", "C45Classifier", [], {}, [1], np.ones(3)]
        )


def use(model, name):
    """Send the model through every kernel that reads a tree."""
    rows = rows_for(model)[::6]
    answers(model), model.decision_path(rows), name == "oblique" or model.shap_values(rows), model.feature_importances_
    for tree in getattr(model, "estimators_", [model])[:1]:
        sapwood.export_text(tree), tree.prune("ccp_alpha", ccp_alpha=0.01).predict(rows)
    if name == "c45":
        model.prune("pessimistic", table()[0], table()[2])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", [change_an_array, change_the_description])
def test_a_fuzzed_file_is_refused_or_safe_to_use(name, change, path):
    fitted(name).save(path)
    whole, draw, refused = path.read_bytes(), random.Random(name), 0
    for _ in range(TRIALS := 25):
        path.write_bytes(whole)
        rewrite(path, lambda opened: change(opened, draw))
        try:
            model = sapwood.load(path)
        except ValueError as error:
            refused += "is damaged" in str(error)
            continue
        try:
            use(model, name)
        except ValueError as error:  # with other names or types, it may refuse the rows
            assert change is change_the_description or "needs the rows" in str(error)  # noqa: PT017
    assert refused > TRIALS / 5


@pytest.mark.parametrize(
    ("name", "array", "value", "words"),
    [
        ("cart", "split_child", 0, "child is out of range"),
        ("cart", "split_child", 10**6, "child is out of range"),
        ("cart", "split_child", 2, "do not form trees"),
        ("cart", "split_test", 7 << 5, "column is out of range"),
        ("cart", "leaf_child", -3, "class is out of range"),
        ("cart", "categories", 10**6, "list of categories"),
        ("hunt", "tables", 10**6, "number of branches"),
        ("extra", "cell_slot", 2, "cell is out of range"),
        ("extra", "leaf_child", -(10**6), "cells are out of range"),
    ],
)
def test_an_index_out_of_range_is_refused(name, array, value, words, path):
    fitted(name).save(path)
    rewrite(path, lambda opened: opened["blocks"][0][array].put(0, value))
    with pytest.raises(ValueError, match=words):
        sapwood.load(path)
