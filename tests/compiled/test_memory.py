import numpy as np

from grid_envs.compiled import memory
from grid_envs.compiled.jit import inline, kernel


@inline
def _total(numbers):
    if numbers is None:
        return -1.0
    copy = memory.stack_array(3, np.float32)
    for place in range(len(copy)):
        copy[place] = numbers[place]
    return copy[0] + copy[1] + copy[2]


@kernel
def _total_of_floats(numbers):
    return _total(memory.if_dtype(numbers, np.float32))


@kernel
def _move_words(source, target):
    memory.store_word(target, 0, memory.load_word_at(source, 3))
    memory.store_word_at(target, 9, memory.load_word(source, 1))


def test_words_move_eight_cells_at_any_offset():
    target = np.zeros(18, np.int8)
    _move_words(np.arange(16, dtype=np.int8), target)
    assert target.tolist() == [*range(3, 11), 0, *range(8, 16), 0]


def test_an_array_of_another_dtype_becomes_none():
    assert _total_of_floats(np.array([1, 2, 4, 8], np.float32)) == 7
    assert _total_of_floats(np.ones(4, np.int8)) == -1
