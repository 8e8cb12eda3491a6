import os
import pickle
import sys
import types

import numba
import numpy as np
import pexpect

from grid_envs.compiled import jit
from grid_envs.compiled.jit import inline, int64, kernel
from tests.compiled.modules import fresh, write
from tests.driving import python, unix_only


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
    assert 'pip install ".[multiagent]"' in result.stderr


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


def test_compiling_needs_nothing_of_stdout_but_write(cache, monkeypatch):
    write("outside.py", "@kernel\ndef same(x):\n    return x")
    monkeypatch.setattr(sys, "stdout", types.SimpleNamespace(write=len))
    jit._announce.cache_clear()
    assert fresh().same(1) == 1


@unix_only
def test_compiling_is_announced_once_and_only_on_a_terminal(cache):
    write(
        "start.py",
        """
        import multiprocessing, sys

        @kernel
        def same(x):
            return x

        same(0)  # This is all that the first run does.
        print("cached", flush=True)
        if sys.argv[1:]:
            worker = multiprocessing.get_context("fork").Process(target=same, args=(1.5,))
            worker.start()
            worker.join()
            print("worker", flush=True)
            same(True), same(1j)
        """,
    )
    piped = python("start.py")
    assert (piped.stdout, piped.stderr) == ("cached\n", "")
    *before, notice = pexpect.run(f"{sys.executable} start.py more", 600).decode().splitlines()
    assert before == ["cached", "worker"] and "compiling" in notice
