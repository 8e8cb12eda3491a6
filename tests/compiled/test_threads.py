import multiprocessing
import os
import threading
import time

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.compiled import step_threads
from grid_envs.compiled.jit import kernel
from grid_envs.compiled.memory import atomic_read, atomic_swap
from grid_envs.compiled.pinning import PartlyPinned, pin
from grid_envs.compiled.step_threads import StepThreads
from grid_envs.compiled.threads import pool, run_in_slices, usable_cores
from tests.compiled.modules import fresh, write
from tests.driving import python

WAIT, SIGNAL, FAIL, SIGNAL_AND_FAIL = range(1, 5)
PATIENCE = 20_000_000_000  # Several seconds.


@kernel
def _step(orders, visits, gate, first, last):
    """Count the games visited. A game that waits counts only if another thread lets it go on."""
    total = 0
    for game in range(first, last):
        visits[game] += 1
        if orders[game] in (SIGNAL, SIGNAL_AND_FAIL):
            atomic_swap(gate, 1)
        if orders[game] >= FAIL:
            raise IndexError("the kernel's own")
        looks = 0
        while orders[game] == WAIT and not atomic_read(gate) and looks < PATIENCE:
            looks += 1
        total += looks < PATIENCE
    return total


def _arguments(games, first=0, last=0):
    orders = np.zeros(games, np.int64)
    orders[0], orders[-1] = first, last
    return orders, np.zeros(games, np.int64), np.zeros(1, np.int64)


def _run_with_a_helper(threads, last=SIGNAL):
    """Run 64 games that one thread can't finish alone."""
    _, visits, _ = arguments = _arguments(64, WAIT, last)
    done = threading.Event()

    def keep_a_helper_awake():  # On a busy machine it may fall asleep before the step begins.
        while not done.wait(0.05):
            threads._wake_helpers()

    threading.Thread(target=keep_a_helper_awake).start()
    try:
        assert threads.run(*arguments) == 64 and (visits == 1).all()
    finally:
        done.set()


@pytest.fixture
def threads(monkeypatch):
    monkeypatch.setattr(step_threads, "usable_cores", lambda: 4)
    return lambda games, count=2: StepThreads(_step, _arguments(games), games, count)


def _in_a_fork(action):
    child = multiprocessing.get_context("fork").Process(target=action, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(("games", "count"), [(2, 2), (3, 8), (17, 2), (1000, 3)])
def test_every_game_is_stepped_once(threads, games, count):
    stepper, arguments = threads(games, count), _arguments(games)
    assert [stepper.run(*arguments) for _ in range(200)] == [games] * 200
    assert (arguments[1] == 200).all()


def test_a_helper_does_part_of_a_step_and_in_a_forked_process_too(threads):
    stepper = threads(64)
    _run_with_a_helper(stepper)
    _in_a_fork(lambda: _run_with_a_helper(stepper))


def test_a_step_wakes_a_helper_from_the_shared_pool(threads, monkeypatch):
    stepper, submit, jobs = threads(64), pool().submit, []
    monkeypatch.setattr(pool(), "submit", lambda *job: jobs.append(submit(*job)) or jobs[-1])
    for steps in (1, 2):
        stepper.run(*_arguments(64))
        assert len(jobs) == steps
        jobs[-1].result()  # It has gone back to sleep.


def test_a_vector_env_with_threads_steps_through_them(threads, monkeypatch):
    envs, run, calls = gym.make_vec("Grid2048-v0", 64, threads=2), StepThreads.run, []
    envs.reset(seed=0)
    monkeypatch.setattr(StepThreads, "run", lambda *call: calls.append(call) or run(*call))
    envs.step(np.zeros(64, np.int64))
    assert calls


def test_a_helpers_error_reaches_the_caller_and_the_next_step_works(threads):
    stepper = threads(64)
    with pytest.raises(IndexError, match="the kernel's own"):
        _run_with_a_helper(stepper, SIGNAL_AND_FAIL)
    assert stepper.run(*_arguments(64)) == 64


def test_a_second_python_thread_is_refused(threads):
    stepper, (orders, visits, gate) = threads(64), _arguments(64, WAIT)
    first = threading.Thread(target=stepper.run, args=(orders, visits, gate))
    first.start()
    while not visits.any():
        time.sleep(0.001)
    with pytest.raises(RuntimeError, match="two threads"):
        stepper.run(*_arguments(64))
    gate[0] = 1
    first.join()
    assert (visits == 1).all()


def test_pinned_calls_step_the_right_games_and_raise_the_kernels_error():
    _, visits, _ = arguments = _arguments(5, last=FAIL)
    rest = (np.zeros_like(visits), arguments[2])  # Other visits than those it was pinned with.
    partly = PartlyPinned(_step, arguments[:1], arguments[1:])
    assert pin(_step, *arguments, games=2)() == 2
    assert partly.on_first(2)(rest) == 2
    assert partly.on_each()(rest, np.array([3, 1, 3], np.int64)) == 3
    assert (visits.tolist(), rest[0].tolist()) == ([1, 1, 0, 0, 0], [1, 2, 0, 2, 0])
    for call in (
        pin(_step, *arguments, games=5),
        lambda: partly.on_first(5)(rest),
        lambda: partly.on_each()(rest, np.full(1, 4, np.int64)),
    ):
        with pytest.raises(IndexError, match="the kernel's own"):
            call()


def test_bounds_checking_raises_index_error_even_after_an_unchecked_start(cache):
    write("outside.py", "@kernel\ndef step(a, first, last):\n    return a[last]\n")
    assert pin(fresh().step, np.arange(2))() == 1
    script = (
        "import numpy, outside; from grid_envs.compiled.pinning import pin\n"
        "pin(outside.step, numpy.arange(2)[:1])()"
    )
    result = python("-c", script, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
    assert result.stderr.splitlines()[-1].startswith("IndexError"), result.stderr


def test_slices_cover_the_items_and_run_at_once_in_a_forked_process_too():
    def run():
        all_there, slices = threading.Barrier(3, timeout=30), []
        run_in_slices(lambda *part: (slices.append(part), all_there.wait()), 10, 3)
        assert sorted(slices) == [(0, 3), (3, 6), (6, 10)]

    run()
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
