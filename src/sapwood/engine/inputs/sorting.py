"""Sort *items* in linear time. An item is an int64 with a key of up to 31 bits above an index of 32."""

import numpy as np

from sapwood.engine.compiler.kernels import inline, routine
from sapwood.engine.compiler.simd import Vector, bit_length, load, reinterpret, store, where
from sapwood.engine.compiler.structs import Ints, Longs, Struct, tail

INDEX = 2**32 - 1  # masks an item's index
_FEW = 96  # up to this many items, comparing all pairs replaces the radix sort and its fixed cost for each pass
_AT_ONCE = 16  # items that are compared in one vector
_DIGIT_BITS = 11  # at most: wider digits need fewer passes, but more counters to clear and to keep in the cache


class Sorter(Struct):
    """A sorter holds one thread's scratch space for sorting."""

    items: Longs
    spare: Longs  # the other buffer of a radix pass
    counts: Ints  # by digit


def make_sorter(capacity: int) -> Sorter:
    """Allocate a sorter for up to `capacity` items."""
    capacity = max(capacity, _FEW) + _AT_ONCE
    items, spare = np.empty(capacity, np.int64), np.empty(capacity + _FEW, np.int64)
    return Sorter(items=items, spare=spare, counts=np.empty(2**_DIGIT_BITS, np.int32))


@routine
def sort_items(sorter: Sorter, items: Longs, count: int, key_bits: int) -> None:
    """Sort `items[:count]`, whose indices ascend and whose keys have `key_bits` bits, by LSD radix sort."""
    source, target, counts = items, sorter.spare, sorter.counts
    if count <= _FEW:  # an item's final index is the number of items below it: no branch to mispredict
        for first in range(0, count, _AT_ONCE):
            placed = load(items, first, _AT_ONCE)
            index = placed & 0
            for i in range(count):
                index = where(placed > items[i], index + 1, index)
            store(target, _FEW + first, index)
        for i in range(count):
            target[target[_FEW + i]] = items[i]
        source = target
        passes = 1
    else:
        widest = min(bit_length(count), _DIGIT_BITS)
        passes = (key_bits + widest - 1) // widest
        digit_bits = (key_bits + passes - 1) // max(passes, 1)
        mask = (1 << digit_bits) - 1
        for done in range(passes):
            shift = 32 + done * digit_bits
            for digit in range(mask + 1):
                counts[digit] = 0
            for i in range(count):
                counts[source[i] >> shift & mask] += 1
            start = 0
            for digit in range(mask + 1):
                counts[digit], start = start, start + counts[digit]
            for i in range(count):
                item = source[i]
                digit = item >> shift & mask
                at = counts[digit]
                target[at], counts[digit] = item, at + 1
            source, target = target, source
    if passes & 1:
        for i in range(count):
            items[i] = source[i]


@inline
def sortable(value: Vector) -> Vector:
    """Return an integer that orders as `value` does, with −0 equal to 0."""
    pattern = reinterpret(value + 0.0)
    return where(pattern < 0, 0 - (pattern & (2**63 - 1)), pattern)


@routine
def sort_by_keys(sorter: Sorter, keys: Longs, count: int) -> None:
    """Leave in the low halves of `sorter.items` the indices that sort `keys[:count]`, equal keys in their own order.

    Each round sorts on the leading 31 bits that still differ within a run, so three rounds settle any keys.
    """
    items = sorter.items
    for i in range(count):
        items[i] = i
    shared = 64  # the keys of a run agree above this bit
    while shared:
        start = unsettled = 0
        while start < count:
            first = keys[items[start] & INDEX]
            stop, differing = start + 1, 0
            while stop < count and bit_length(keys[items[stop] & INDEX] ^ first) <= shared:
                differing |= keys[items[stop] & INDEX] ^ first
                stop += 1
            if differing:
                top = bit_length(differing)
                shift = max(top - 31, bit_length(differing & -differing) - 1)
                for i in range(start, stop):
                    index = items[i] & INDEX
                    items[i] = ((keys[index] ^ -(2**63)) >> shift & (1 << top - shift) - 1) << 32 | index
                sort_items(sorter, tail(items, start), stop - start, top - shift)
                if differing & (1 << shift) - 1:
                    unsettled = max(unsettled, shift)
            start = stop
        shared = unsettled
