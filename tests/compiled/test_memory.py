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
    memory.copy_bytes(target.ctypes.data, source.ctypes.data + 3, 7)
    memory.copy_row(memory.view_at(target, 16, 1, np.int8), source[9:], 1)
    memory.store_word(target, 1, memory.load_word(source, 1))


def test_bytes_and_words_move_and_leave_their_neighbours():
    target = np.zeros(18, np.int8)
    _move_words(np.arange(16, dtype=np.int8), target)
    assert target.tolist() == [*range(3, 10), 0, *range(8, 16), 9, 0]


def test_an_array_of_another_dtype_becomes_none():
    assert _total_of_floats(np.array([1, 2, 4, 8], np.float32)) == 7
    assert _total_of_floats(np.ones(4, np.int8)) == -1
