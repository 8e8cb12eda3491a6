import multiprocessing
import os
import threading

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.compiled.jit import inline
from grid_envs.compiled.per_game.step_kernel import StepKernel
from grid_envs.compiled.threads import run_in_slices, usable_cores
from grid_envs.core.batch import engine
from tests.compiled.modules import fresh, write
from tests.driving import UNIX, assert_same, python


@inline
def _step(visits, failing, first, last):
    for game in range(first, last):
        if failing[game]:
            raise IndexError("the kernel's own")
        visits[game] += 1


def _in_a_fork(action):
    child = multiprocessing.get_context("fork").Process(target=action, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_share_a_large_step_and_change_no_result(monkeypatch):
    slices = []
    monkeypatch.setattr(engine, "usable_cores", lambda: 2)
    monkeypatch.setattr(
        engine, "run_in_slices", lambda *job: (slices.append(job[-1]), run_in_slices(*job))
    )
    results = []
    for threads in (1, 2, 8):
        slices.clear()
        envs = gym.make_vec("TicTacToe-v0", 13_000, threads=threads)
        results.append(envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(1)))
        assert slices == [2, 2] * (threads > 1)
    assert_same(results[0], results[1])
    assert_same(results[0], results[2])


def test_threads_work_after_the_main_thread_has_returned():
    script = (
        "import threading, gymnasium as gym, grid_envs\n"
        "def work():\n"
        "    threading.main_thread().join()\n"
        "    gym.make_vec('Grid2048-v0', 9000, threads=2).reset(), print('done')\n"
        "threading.Thread(target=work).start()"
    )
    assert python("-c", script).stdout == "done\n"


def test_pinned_calls_step_the_right_games_and_raise_the_kernels_error():
    visits, other = np.zeros((2, 5), np.int64)
    pinned = StepKernel(_step, (visits,), (np.arange(5) == 4,))
    pinned.on_span(0, 2)
    pinned.aim((other,))
    pinned.on_each(np.array([3, 1, 3], np.int64))
    assert (visits.tolist(), other.tolist()) == ([1, 1, 0, 0, 0], [0, 1, 0, 2, 0])
    for call in (lambda: pinned.on_span(0, 5), lambda: pinned.on_each(np.full(1, 4, np.int64))):
        with pytest.raises(IndexError, match="the kernel's own"):
            call()


def test_bounds_checking_raises_index_error_even_after_an_unchecked_start(cache):
    write("outside.py", "@inline\ndef step(a, first, last):\n    a[last] = 7\n")
    StepKernel(fresh().step, (numbers := np.arange(2),), ()).on_span(0, 1)
    assert numbers[1] == 7
    script = (
        "import numpy, outside; from grid_envs.compiled.per_game.step_kernel import StepKernel\n"
        "StepKernel(outside.step, (numpy.arange(2)[:1],), ()).on_span(0, 1)"
    )
    result = python("-c", script, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
    assert result.stderr.splitlines()[-1].startswith("IndexError"), result.stderr


def test_slices_cover_the_items_and_run_at_once_in_a_forked_process_too():
    def run():
        all_there, slices = threading.Barrier(3, timeout=30), []
        run_in_slices(lambda *part: (slices.append(part), all_there.wait()), 10, 3)
        assert sorted(slices) == [(0, 3), (3, 6), (6, 10)]

    run()
    if UNIX:
        _in_a_fork(run)


def test_an_error_in_a_helpers_slice_is_raised():
    with pytest.raises(ZeroDivisionError):
        run_in_slices(lambda first, last: 1 / (1 - first), 2, 2)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_usable_cores_follow_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_kernel_is_not_given_the_copy_that_a_step_kernel_has_specialised():
    """Both hold the general rule of 2048, which is too long to be inlined."""
    script = (
        "import gymnasium as gym, grid_envs\n"
        "from grid_envs.game2048.agents.td import Learner, Network\n"
        "gym.make('Grid2048-v0', size=3)\n"
        "print(Learner(Network(3, [[0, 1, 2]]), 'Grid2048-v0', size=3).learn(500).min() > 0)"
    )
    assert python("-c", script).stdout == "True\n"
