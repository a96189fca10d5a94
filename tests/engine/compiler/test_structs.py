"""Python and the kernels see the same fields."""

import gc
from typing import Annotated

import numpy as np
import pytest

from sapwood.engine.compiler import structs
from sapwood.engine.compiler.kernels import address_of_stage, kernel, routine
from sapwood.engine.compiler.structs import (
    Floats,
    Ints,
    Struct,
    address_of,
    doubles_of,
    record,
    run,
    size,
    tail,
    zeroed,
)

PAIR = record(low=np.float64, high=np.float64)


class Part(Struct):
    is_on: bool
    total: float
    values: Floats


class Whole(Struct):
    count: int
    stage: int
    first: Part
    parts: Annotated[list[Part], Part]
    codes: Ints
    pairs: Annotated[np.ndarray, PAIR]


@kernel
def add_up(part: Part) -> None:
    for i in range(size(part.values) * part.is_on):
        part.total += part.values[i]


@kernel
def work(whole: Whole) -> None:
    for i in range(size(whole.parts)):
        run(whole.stage, whole.parts[i])
    rest = tail(whole.codes, 1)
    rest[0], whole.count = 7, size(rest) + size(doubles_of(whole.pairs))
    whole.pairs[0] = whole.pairs[1]
    whole.first.total = doubles_of(whole.pairs)[1]


def test_kernels_read_and_write_every_kind_of_field():
    parts = [Part(is_on=is_on, values=np.arange(5.0)) for is_on in (True, False)]
    pairs = np.array([(1, 2), (3, 4)], PAIR)
    whole = Whole(stage=address_of_stage(add_up), first=Part(), parts=parts, codes=np.zeros(4, np.int32), pairs=pairs)
    gc.collect()  # the struct alone keeps its arrays alive
    work(whole)
    assert [part.total for part in parts] == [10, 0]
    assert (whole.count, whole.first.total, whole.codes.tolist(), pairs.tolist()) == (7, 4, [0, 7, 0, 0], [(3, 4)] * 2)


def test_an_unknown_field_is_refused():
    with pytest.raises(AttributeError, match="totl"):
        Part(totl=1.0)
    with pytest.raises(AttributeError, match="totl"):
        Part().totl = 1.0


@pytest.mark.parametrize("values", [np.zeros(4, np.float32), np.zeros(8)[::2]], ids=["type", "stride"])
def test_an_array_that_a_kernel_would_misread_is_refused(values):
    with pytest.raises(TypeError, match=r"Part\.values takes a contiguous array of float64"):
        Part(values=values)


First = Part


class Part(Struct):
    total: float
    is_on: bool


Second, Part = Part, First


@routine
def total_of(part):
    return part.total


@kernel
def subtract(first: First, second: Second) -> float:
    return total_of(first) - total_of(second)


def test_two_structs_of_one_name_keep_their_own_layouts():
    assert subtract(First(total=5.0), Second(total=2.0)) == 3


def test_a_kernel_refuses_another_struct():
    with pytest.raises(TypeError, match="takes a Part, not a Whole"):
        kernel(add_up.function)(Whole())


@pytest.mark.parametrize("length", [1, 1000, 2**20])
def test_scratch_is_zeros_on_a_cache_line(length):
    array = zeroed(length, np.float64)
    assert (address_of(array), address_of(array) % 64, array.any()) == (array.ctypes.data, 0, False)


def test_a_wrong_address_stops_the_import(monkeypatch):
    monkeypatch.setattr(structs, "address_of", id)
    with pytest.raises(ImportError, match="lays out its arrays"):
        structs._check_addresses()
