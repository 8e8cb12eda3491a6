import signal
import threading
import time

import numpy as np
import pytest

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.threads import run_in_slices
from tests.compiled.modules import fresh, write

LONG = 20_000_000  # About ten seconds.


@inline
def _tick(counts, place):
    allow_interrupt()
    counts[place] += 1


@kernel
def _count(counts, place, times):
    for _ in range(times):
        _tick(counts, place)


def _signal_once_started(counts, number):
    def send():
        while not counts.all():
            time.sleep(0.001)
        signal.raise_signal(number)

    threading.Thread(target=send, daemon=True).start()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_kernel_on_every_thread(threads):
    counts = np.zeros(threads, np.int64)
    _signal_once_started(counts, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        run_in_slices(lambda first, _: _count(counts, first, LONG), threads, threads)
    assert 0 < counts.min() <= counts.max() < LONG


def test_a_handler_that_does_not_raise_leaves_the_result_as_it_is():
    counts, handled = np.zeros(1, np.int64), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: handled.set())
    _signal_once_started(counts, signal.SIGTERM)
    calls = 0
    while not handled.is_set():
        _count(counts, 0, 100_000)
        calls += 1
    assert counts[0] == calls * 100_000


def test_ctrl_c_while_compiling_is_not_lost_and_compiling_can_start_again(cache):
    write(
        "outside.py",
        """
        import signal
        from numba import types
        from grid_envs.compiled.intrinsics import intrinsic

        class CtrlC:
            def __del__(self):  # Python drops whatever is raised in here.
                signal.raise_signal(signal.SIGINT)

        pending = [CtrlC()]

        @intrinsic
        def seven(typing_context):
            pending.clear()
            return types.int64(), lambda context, *_: context.get_constant(types.int64, 7)

        @kernel
        def step():
            return seven()
        """,
    )
    step = fresh().step
    with pytest.raises(KeyboardInterrupt):
        step()
    assert not step.signatures  # It stopped at the next pass, not at the end.
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert step() == 7
