import math
import multiprocessing
import os
import pickle
import types

import numba
import numpy as np

from grid_envs.compiled import notice
from grid_envs.compiled.jit import inline, int64, kernel
from tests.compiled.modules import fresh, write
from tests.driving import python


@inline
def _second(pair):
    return pair[1]


@kernel
def _first_of_first(pair):
    return int64(pair[0][0]) + _second(pair)


def test_importing_loads_no_heavy_library():
    heavy = ("numba", "torch", "pygame", "pettingzoo", "PIL")
    result = python("-c", f"import sys, grid_envs; print([m for m in {heavy} if m in sys.modules])")
    assert result.stdout.strip() == "[]"


def test_a_missing_extra_names_the_install_command():
    result = python(
        "-c", "import sys; sys.modules['pettingzoo'] = None; import grid_envs.multiagent"
    )
    assert 'pip install "grid-envs[multiagent]"' in result.stderr


def test_switching_the_compiler_off_is_refused_by_name():
    script = "import gymnasium; gymnasium.make('grid_envs:Grid2048-v0')"
    result = python("-c", script, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "NUMBA_DISABLE_JIT" in result.stderr.splitlines()[-1]


def test_kernels_pickle_and_inline_functions_run_in_python():
    assert pickle.loads(pickle.dumps(_first_of_first))((np.arange(3, 5), 1)) == 4
    assert _second(["any", "object"]) == "object"


def test_a_users_fastmath_does_not_reach_our_kernels():
    @kernel
    def is_nan(x):
        return x != x

    assert numba.njit(fastmath=True)(lambda x: is_nan(x))(1.0) is False
    assert is_nan(np.nan)


def test_a_kernel_may_call_itself(cache):
    source = "@kernel\ndef depth(n):\n    return 0 if n == 0 else depth(n - 1) + 1"
    write("outside.py", source)
    assert [module.depth(3) for module in (fresh(), fresh())] == [3, 3]


def test_each_long_wait_for_the_compiler_is_announced_once(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(notice, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(notice, "PATIENCE", 1.0)
    watcher = notice.Notice()

    def lines_after(pause, *passes):
        now[0] += pause
        for seconds in passes:
            watcher.on_start()
            now[0] += seconds
            watcher.on_end()
        return capsys.readouterr().err.splitlines()

    assert lines_after(0, 0.4, 0.4) == []
    assert lines_after(0.1, 0.4, 5, 0.4) == [notice.MESSAGE]
    assert lines_after(60, 0.4) == []
    assert lines_after(60, 3) == [notice.MESSAGE]


def test_compiling_is_announced_but_not_loading_nor_in_a_worker(cache, monkeypatch, capsys):
    write("outside.py", "@kernel\ndef same(x):\n    return x")
    monkeypatch.setattr(notice, "PATIENCE", 0)
    monkeypatch.setattr(notice.NOTICE, "_last_seen", -math.inf)
    fresh().same(1)
    assert capsys.readouterr() == ("", f"{notice.MESSAGE}\n")

    monkeypatch.setattr(notice.NOTICE, "_last_seen", -math.inf)
    fresh().same(1)
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    fresh().same(1.5)
    assert capsys.readouterr() == ("", "")
