"""These short vectors let one line of a kernel work on several columns at once.

They are LLVM's portable vectors: each processor gets its own instructions and the same results. Arithmetic,
comparisons and the functions here work lane by lane, and a number stands for itself in every lane. A `width` is a
constant, or a vector that has it. Only kernels can call these: `codegen/simd.py` emits their instructions.
"""

from typing import Any

from sapwood.engine.compiler.kernels import intrinsic

Vector = Any  # a vector, or for a function that works lane by lane, a number too
WIDEST = 64  # bytes of the widest window of `pick_bytes`, which is one AVX-512 register


@intrinsic
def where(test: Vector, yes: Vector, no: Vector) -> Any:
    """Return `yes if test else no`, with no branch, for vectors or plain numbers."""


@intrinsic
def rarely(test: Vector) -> Any:
    """Return the test, with a hint that it is nearly always false and best left a branch."""


@intrinsic
def maximum(a: Vector, b: Vector) -> Any:
    """Return the greater of each lane's two. If either is NaN, it is the second."""


@intrinsic
def minimum(a: Vector, b: Vector) -> Any:
    """Return the lesser of each lane's two. If either is NaN, it is the second."""


@intrinsic
def full(value: Vector, width: Any) -> Any:
    """Return a vector filled with one number (an integer as int32), or with a narrower vector repeated."""


@intrinsic
def lane_numbers(width: Any) -> Any:
    """Return the vector 0, 1, 2, … of this width."""


@intrinsic
def count_lanes(vector: Vector) -> Any:
    """Return a vector's width."""


@intrinsic
def wider(vector: Vector, times: int) -> Any:
    """Return a `width` that is a constant number of times a vector's."""


@intrinsic
def vector_of(items: tuple[Any, ...]) -> Any:
    """Return a tuple's items as a vector."""


@intrinsic
def lane(vector: Vector, index: int) -> Any:
    """Return one lane of a vector."""


@intrinsic
def every(vector: Vector, step: int, start: int) -> Any:
    """Return `vector[start::step]`, for a constant start and step."""


@intrinsic
def head(vector: Vector, width: Any) -> Any:
    """Return `vector[:width]`, for a constant width."""


@intrinsic
def swap(vector: Vector, distance: int) -> Any:
    """Exchange each lane with the one whose number differs by the bit `distance`."""


@intrinsic
def as_floats(vector: Vector) -> Any:
    """Convert a vector of integers to float64."""


@intrinsic
def absolute(vector: Vector) -> Any:
    """Return the absolute values of a vector of float64."""


@intrinsic
def as_ints(vector: Vector) -> Any:
    """Truncate a vector of float64 to int32."""


@intrinsic
def as_longs(value: Vector) -> Any:
    """Truncate a float64, or a vector of them, to int64. What is out of range becomes some other number."""


@intrinsic
def load(span: Any, index: int, width: Any) -> Any:
    """Return `span[index : index + width]` as a vector."""


@intrinsic
def store(span: Any, index: int, vector: Vector) -> Any:
    """Write a vector to `span[index : index + width]`."""


@intrinsic
def int32_at(span: Any, offset: Vector) -> Any:
    """Read the little-endian int32 that starts at a byte's offset, or one for each of a vector of offsets."""


@intrinsic
def prefetch(span: Any, index: int) -> Any:
    """Start to bring `span[index]` into the cache. Any index is safe."""


@intrinsic
def bits(tests: Vector) -> Any:
    """Return an integer with a bit set for each true lane."""


@intrinsic
def from_bits(number: Vector, width: Any) -> Any:
    """Return a vector whose lanes are true where a number's bits are set, which undoes `bits`."""


@intrinsic
def highest(vector: Vector) -> Any:
    """Return the greatest of a vector's lanes."""


@intrinsic
def add_lanes(vector: Vector) -> Any:
    """Add up a vector's lanes, by halves, in the same order on any processor."""


@intrinsic
def first_bit(number: Vector) -> Any:
    """Return the position of the lowest set bit, or 64 for 0."""


@intrinsic
def count_bits(number: int) -> Any:
    """Return how many bits of a number are set."""


@intrinsic
def bit_length(number: Vector) -> Any:
    """Return `int.bit_length` of a number, or of each lane. A negative number has the full width of its type."""


@intrinsic
def reinterpret(value: Vector) -> Any:
    """Read the bits of float64 as int64, or of int64 as float64."""


@intrinsic
def can_shuffle() -> Any:
    """Say whether `shuffle_bytes` works here, as `can_pick` does for `pick_bytes`."""


@intrinsic
def shuffle_bytes(span: Any, start: int, indices: Vector) -> Any:
    """Return the bytes that the bytes of `indices` name among the 16 of a span from `start`, or 0 for 128 and up."""


@intrinsic
def can_pick() -> Any:
    """Say whether `pick_bytes` works here. The answer is a constant, so LLVM drops the branch that is not taken."""


@intrinsic
def pick_bytes(span: Any, second: int, window: Vector, indices: Vector) -> Any:
    """Return the bytes that the bytes of `indices` name, in two windows of a span laid end to end.

    The windows start at 0 and at `second`. Each has a byte for each lane of `window`, which has 32 or 64. Unless
    `can_pick()`, the result means nothing.
    """
