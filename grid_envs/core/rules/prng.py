"""Random streams: one SplitMix64 word per game, so no game depends on its neighbours."""

import secrets
from typing import TypeVar

import numpy as np

from grid_envs.compiled.jit import inline, int64, section, span, vectorised
from grid_envs.compiled.memory import load_word
from grid_envs.support.arrays import Bytes, Ints, Words

Bits = TypeVar("Bits", np.uint64, Words)

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_EACH_BYTE = np.uint64(0x0101010101010101)
_SHORT_MASK = 16  # In a longer mask, `pick` first tries a few entries at random.
_GUESSES = 6


def seeded_rng_states(seeds: list[int]) -> Words:
    """Start one stream from each non-negative seed."""
    words = np.array([seed if seed < 2**64 else _fold(seed) for seed in seeds], np.uint64)
    # Scrambling puts neighbouring seeds far apart in the generator's single cycle.
    return _scramble(words + _STEP)


def fresh_rng_states(count: int) -> Words:
    """Start streams from the operating system's entropy."""
    return np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()


def random_bits_each(rng_states: Words, games: Ints) -> Words:
    """Draw one word from the stream of each of `games`."""
    rng_states[games] += _STEP
    return _scramble(rng_states[games])


def random_bits_many(rng_states: Words, count: int) -> Words:
    """Draw so many words from every stream, `(streams, count)`."""
    states = rng_states[:, None] + _STEP * np.arange(1, count + 1, dtype=np.uint64)
    rng_states[:] = states[:, -1]
    return _scramble(states)


def _fold(seed: int) -> int:
    """Mix a seed of any length into 64 bits."""
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@inline
def random_bits(rng_states: Words, i: int) -> np.uint64:
    """Advance stream `i` and return 64 random bits."""
    return random_bits_if(rng_states, i, True)


@inline
def random_bits_if(rng_states: Words, i: int, wanted: bool) -> np.uint64:
    """Like `draw`, but leave the stream where it is unless the bits are `wanted`."""
    rng_states[i] += _STEP * np.uint64(wanted)
    word: np.uint64 = rng_states[i]
    return _scramble(word)


@inline
def _scramble(word: Bits) -> Bits:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def below(word: np.uint64, bound: int) -> int:
    """Scale a word's high half to `range(bound)`, without a division."""
    return int64(((word >> _HALF) * np.uint64(bound)) >> _HALF)


@inline
def pick(mask: Bytes, word: np.uint64) -> int:
    """Choose uniformly among the ones of a 0/1 mask, which must have some."""
    if len(mask) > _SHORT_MASK:  # Guessing beats counting, since long masks are mostly ones.
        for _ in range(_GUESSES):
            guess = below(word, len(mask))
            if mask[guess]:
                return guess
            word = _scramble(word + _STEP)
    return _count_by_words(mask, word)


@inline
def _count_by_words(mask: Bytes, word: np.uint64) -> int:
    """What `_count_to` picks, found eight entries at a time."""
    words = len(mask) // 8
    ones = 0
    for n in range(words):
        ones += _ones_in(load_word(mask, n))
    for entry in span(8 * words, len(mask)):
        ones += int64(mask[entry])

    left = below(word, ones)
    chosen = 0
    for n in range(words):
        # Each byte of the product counts the ones up to it, and gets its top bit if they fit.
        running = load_word(mask, n) * _EACH_BYTE
        fit = (np.uint64(0x80 + min(left, 8)) * _EACH_BYTE - running) >> np.uint64(7)
        chosen += _ones_in(fit & _EACH_BYTE) * (left >= 0)
        left -= int64(running >> np.uint64(56))
    for entry in span(8 * words, len(mask)):
        left -= int64(mask[entry])
        chosen += left >= 0
    return chosen


@inline
def _ones_in(entries: np.uint64) -> int:
    """The sum of a word's bytes."""
    return int64((entries * _EACH_BYTE) >> np.uint64(56))


@section
def _count_to(masks: Bytes, start: int, length: int, word: np.uint64) -> int:
    """Pick from the `length` entries at flat index `start`."""
    ones = 0
    for entry in range(length):
        ones += int64(masks.flat[start + entry])
    # Counting the entries before the chosen one has no branch for the processor to mispredict.
    left = below(word, ones)
    chosen = 0
    for entry in range(length):
        left -= int64(masks.flat[start + entry])
        chosen += left >= 0
    return chosen


@vectorised
def pick_each(masks: Bytes, rng_states: Words, actions: Ints) -> None:
    """Fill `actions` with a uniformly random legal action for each row of `masks`."""
    # With 2048's width as a constant, the compiler picks for several rows at once.
    if masks.shape[1] == 4:
        for i in range(len(masks)):
            actions[i] = _count_to(masks, 4 * i, 4, random_bits(rng_states, i))
    else:
        for i in range(len(masks)):
            actions[i] = pick(masks[i], random_bits(rng_states, i))
