"""The random number generator of the kernels, SplitMix64, and sampling from masks with it.

Each game has its own 64-bit RNG state, so that no game depends on its neighbours in a batch.
"""

import secrets
from typing import TypeVar

import numpy as np

from grid_envs.compiled.jit import inline, int64, span, vectorised
from grid_envs.compiled.memory import load_word, view_at
from grid_envs.support.arrays import Bytes, Ints, Words

Bits = TypeVar("Bits", np.uint64, Words)

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64 adds this to its state at each output.
_HALF = np.uint64(32)
_EACH_BYTE = np.uint64(0x0101010101010101)
_TOP_BYTE = np.uint64(56)  # The shift that leaves only the top byte of a word.
_SHORT_MASK = 16  # In a longer mask, `pick` first tries a few entries at random.
_GUESSES = 6
_SIMD_WIDTH = 4  # Masks of this width, as for four directions, are sampled several rows at once.


def seeded_rng_states(seeds: list[int]) -> Words:
    """An RNG state for each non-negative seed."""
    folded = np.array([seed if seed < 2**64 else _fold(seed) for seed in seeds], np.uint64)
    # Scrambling puts neighbouring seeds far apart in the generator's single cycle.
    return _scramble(folded + _INCREMENT)


def fresh_rng_states(count: int) -> Words:
    """RNG states from the operating system's entropy."""
    return np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()


def random_bits_each(rng_states: Words, games: Ints) -> Words:
    """Advance the RNG state of each of `games`, and return 64 random bits for each."""
    rng_states[games] += _INCREMENT
    return _scramble(rng_states[games])


def random_bits_many(rng_states: Words, count: int) -> Words:
    """Advance every RNG state `count` times, and return the bits, `(len(rng_states), count)`."""
    states = rng_states[:, None] + _INCREMENT * np.arange(1, count + 1, dtype=np.uint64)
    rng_states[:] = states[:, -1]
    return _scramble(states)


def _fold(seed: int) -> int:
    """Mix a seed of any length into 64 bits."""
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@inline
def random_bits(rng_states: Words, i: int) -> np.uint64:
    """Advance RNG state `i`, and return 64 random bits."""
    return random_bits_if(rng_states, i, True)


@inline
def random_bits_if(rng_states: Words, i: int, wanted: bool) -> np.uint64:
    """Like `random_bits`, but leave the RNG state as it is unless the bits are `wanted`."""
    rng_states[i] += _INCREMENT * np.uint64(wanted)  # A branch would keep callers from using SIMD.
    state: np.uint64 = rng_states[i]
    return _scramble(state)


@inline
def _scramble(bits: Bits) -> Bits:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def below(bits: np.uint64, bound: int) -> int:
    """A random integer in `range(bound)`, from the high half of the bits and with no division."""
    return int64(((bits >> _HALF) * np.uint64(bound)) >> _HALF)


@inline
def pick(mask: Bytes, bits: np.uint64) -> int:
    """Sample uniformly among the ones of a 0/1 mask, which must have some."""
    if len(mask) > _SHORT_MASK:  # Guessing beats counting, since long masks are mostly ones.
        for _ in range(_GUESSES):
            guess = below(bits, len(mask))
            if mask[guess]:
                return guess
            bits = _scramble(bits + _INCREMENT)
    return _pick_by_counting(mask, bits)


@inline
def _pick_by_counting(mask: Bytes, bits: np.uint64) -> int:
    """Count the ones, sample a rank among them, and return the index of the one with that rank.

    That index is the number of entries at which the running count of ones is at most the rank.
    Entries are counted eight at a time, as words, and then the last few singly. Comparisons are
    used as numbers, since a branch on a random rank would often be mispredicted.
    """
    words = len(mask) // 8
    ones = 0
    for word in range(words):
        ones += _sum_of_bytes(load_word(mask, word))
    for entry in span(8 * words, len(mask)):
        ones += int64(mask[entry])

    rank = below(bits, ones)  # From here on, less the ones that have been passed.
    index = 0
    for word in range(words):
        running_counts = load_word(mask, word) * _EACH_BYTE  # Byte k sums the entries 0 to k.
        # 0x80 + rank - count keeps its top bit only if count <= rank.
        biased_ranks = np.uint64(0x80 + min(rank, 8)) * _EACH_BYTE
        is_before = ((biased_ranks - running_counts) >> np.uint64(7)) & _EACH_BYTE
        index += _sum_of_bytes(is_before) * (rank >= 0)
        rank -= int64(running_counts >> _TOP_BYTE)
    for entry in span(8 * words, len(mask)):
        rank -= int64(mask[entry])
        index += rank >= 0
    return index


@inline
def _sum_of_bytes(word: np.uint64) -> int:
    """The sum of a word's eight bytes, which must be below 256."""
    return int64((word * _EACH_BYTE) >> _TOP_BYTE)


@vectorised
def pick_each(masks: Bytes, rng_states: Words, actions: Ints) -> None:
    """Fill `actions` with a uniformly random legal action for each row of `masks`."""
    if masks.shape[1] == _SIMD_WIDTH and masks.strides == (_SIMD_WIDTH, 1):
        for i in range(len(masks)):  # The same loop as below, but every offset is a constant.
            mask = view_at(masks, _SIMD_WIDTH * i, _SIMD_WIDTH, np.int8)
            actions[i] = pick(mask, random_bits(rng_states, i))
    else:
        for i in range(len(masks)):
            actions[i] = pick(masks[i], random_bits(rng_states, i))
