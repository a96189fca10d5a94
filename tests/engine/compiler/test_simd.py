"""Each operation on vectors does in every lane what NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sapwood.engine.compiler import simd as v
from sapwood.engine.compiler.kernels import inline, kernel
from sapwood.engine.compiler.simd import can_pick, can_shuffle, pick_bytes, shuffle_bytes
from sapwood.engine.compiler.structs import Bytes, Floats, Ints, Struct
from sapwood.engine.node.criteria import log


class Lanes(Struct):
    floats: Floats
    ints: Ints
    raw: Bytes
    float_results: Floats
    int_results: Ints


@inline
def store_all(span, vectors):
    for i in range(len(vectors)):
        v.store(span, 8 * i, vectors[i])


@kernel
def work_on_floats(lanes: Lanes) -> None:
    a, b = v.load(lanes.floats, 0, 8), v.load(lanes.floats, 8, 8)
    plain = a + b, a - 2.0, 3.0 * b, a / b, v.maximum(a, b), v.minimum(a, 0.0), v.where(a <= b, a, 1.0), v.absolute(a)
    moved = v.swap(a, 2), v.full(v.every(a, 2, 1), 8), v.full(v.head(a, 4), 8), v.full(v.lane(a, 5), 8)
    others = (
        v.full(v.highest(a), 8),
        v.full(v.add_lanes(a), 8),
        v.as_floats(v.as_ints(a)),
        v.reinterpret(v.reinterpret(a)),
    )
    store_all(lanes.float_results, plain + moved + others + (log(v.absolute(a)),))


@kernel
def work_on_ints(lanes: Lanes) -> None:
    a, b, places = v.load(lanes.ints, 0, 8), v.load(lanes.ints, 8, 8), v.lane_numbers(8)
    mask = v.bits(a > b)
    plain = a & b, a | b, a ^ b, a << 3, a >> 2, v.bit_length(a & 1023), v.int32_at(lanes.raw, places * 3)
    of_mask = v.full(mask, 8), v.where(v.from_bits(mask, 8), a, b), v.full(v.first_bit(mask | 256), 8)
    store_all(lanes.int_results, plain + of_mask)


@kernel
def pick(lanes: Lanes) -> bool:
    v.store(lanes.int_results, 0, pick_bytes(lanes.raw, 40, v.full(0, 32), v.load(lanes.ints, 0, 8)))
    return can_pick()


@kernel
def shuffle(lanes: Lanes) -> bool:
    v.store(lanes.int_results, 0, shuffle_bytes(lanes.raw, 5, v.load(lanes.ints, 0, 8)))
    return can_shuffle()


@pytest.fixture(params=range(20))
def lanes(request):
    random = np.random.default_rng(request.param)
    return Lanes(
        floats=random.normal(size=16) * 10.0 ** random.integers(-3, 6, 16),
        ints=random.integers(-999, 999, 16, np.int32),
        raw=random.integers(0, 256, 80, np.uint8),
        float_results=np.zeros(17 * 8),
        int_results=np.zeros(10 * 8, np.int32),
    )


def test_floats(lanes):
    work_on_floats(lanes)
    (a, b), found = lanes.floats.reshape(2, 8), lanes.float_results.reshape(-1, 8)
    in_halves = (a[:4] + a[4:]).reshape(2, 2).sum(axis=0).sum()  # the order is the same on every processor
    plain = a + b, a - 2, 3 * b, a / b, np.maximum(a, b), np.minimum(a, 0), np.where(a <= b, a, 1), abs(a)
    moved = a[np.arange(8) ^ 2], np.tile(a[1::2], 2), np.tile(a[:4], 2), a[5]
    assert_array_equal(found[:-1], np.broadcast_arrays(*plain, *moved, a.max(), in_halves, np.trunc(a), a))
    assert_allclose(found[-1], np.log(abs(a)), rtol=1e-15)


def test_ints(lanes):
    work_on_ints(lanes)
    a, b = lanes.ints.reshape(2, 8)
    words = [lanes.raw[at : at + 4].view("<i4")[0] for at in range(0, 24, 3)]
    plain = a & b, a | b, a ^ b, a << 3, a >> 2, [int(each & 1023).bit_length() for each in a], words
    of_mask = (a > b) @ 2 ** np.arange(8), np.maximum(a, b), np.append(a > b, True).argmax()
    assert_array_equal(lanes.int_results.reshape(-1, 8), np.broadcast_arrays(*plain, *of_mask))


def test_picking_bytes(lanes):
    places = lanes.ints.view(np.uint8)[:32]
    places %= 64
    if not pick(lanes):
        pytest.skip("this processor has no AVX-512 VBMI")
    assert_array_equal(lanes.int_results.view(np.uint8)[:32], np.r_[lanes.raw[:32], lanes.raw[40:72]][places])


def test_shuffling_bytes(lanes):
    wanted = np.random.default_rng(0).choice([*range(16), 128, 255], 32).astype(np.uint8)
    lanes.ints[:8] = wanted.view(np.int32)
    if not shuffle(lanes):
        pytest.skip("this processor cannot")
    assert_array_equal(lanes.int_results[:8].view(np.uint8), np.where(wanted < 16, lanes.raw[5:21][wanted % 16], 0))
