"""Bitboard instructions. A bitboard is an int64, so it never mixes with an unsigned type."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from zugzero_games.jit import inline
from zugzero_games.jit.integers import define_instruction

# A narrow array element as an int64. `int` would keep its type, which Numba widens unsigned.
to_int64 = cast(Callable[[Any], int], np.int64)


def signed(bits: int) -> int:
    """Return the int64 with the same 64 bits as the Python integer `bits`."""
    return (bits + 2**63) % 2**64 - 2**63


def _define_unary(name: str, python_function: Callable[[int], int]) -> Callable[[int], int]:
    """`python_function` is the instruction's equivalent on an unsigned Python integer."""
    return define_instruction(
        name, lambda bits: to_int64(signed(python_function(int(bits) % 2**64)))
    )


popcount = _define_unary("ctpop", int.bit_count)
lowest_index = _define_unary("cttz", lambda bits: (bits & -bits or 2**64).bit_length() - 1)
count_leading_zeros = _define_unary("ctlz", lambda bits: 64 - bits.bit_length())
swap_bytes = _define_unary("bswap", lambda bits: int.from_bytes(bits.to_bytes(8, "little"), "big"))
# The logical right shift: `>>` that shifts in zeros.
shift_down: Callable[[int, int], int] = define_instruction(
    "lshr", lambda bits, count: to_int64(signed(int(bits) % 2**64 >> int(count)))
)

_MIX_MULTIPLIER = signed(0xD6E8FEB86659FD93)


@inline
def mix_bits(bits: int) -> int:
    """Apply a bijection in which every input bit affects every output bit."""
    bits = (bits ^ shift_down(bits, 32)) * _MIX_MULTIPLIER
    bits = (bits ^ shift_down(bits, 32)) * _MIX_MULTIPLIER
    return bits ^ shift_down(bits, 32)


@inline
def hash_array(array: NDArray[Any]) -> int:
    """Return a 64-bit hash of the values of an integer array."""
    key = 0
    for value in array.flat:
        key = (key ^ shift_down(key, 29)) * _MIX_MULTIPLIER + to_int64(value) + 1
    return mix_bits(key)
