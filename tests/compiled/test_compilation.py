import gc
import os
import pickle
import sys

import numpy as np
import pexpect
import pytest

from grid_envs.compiled.jit import inline, int64, kernel, specialise
from tests.compiled.modules import fresh, write
from tests.driving import python


@inline
def _item(pair, place):
    return pair[place]


@kernel
def _first_of_first(pair):
    return int64(pair[0][0]) + _item(pair, 1)  # `_item` can't be compiled for just any place.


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
    assert _item({"any": "object"}, "any") == "object"
    assert gc.isenabled()


@pytest.mark.parametrize(
    "wrong",
    [
        np.ones(4, np.int32),
        np.ones(4, np.uint64),
        np.ones(4, np.float64),
        np.ones(4, ">i8"),
        np.ones(8, np.int64)[::2],
        np.ones((), np.int64),
        [1, 1],
    ],
    ids=repr,
)
def test_machine_code_refuses_an_array_that_it_was_not_compiled_for(wrong):
    right = (np.ones(4, np.int64), 1)
    code = specialise(_first_of_first, right)
    assert code(right) == 2
    with pytest.raises(TypeError):
        code((wrong, 1))


def test_a_kernel_may_call_itself_but_not_in_a_circle(cache):
    write(
        "outside.py",
        """
        @kernel
        def depth(n):
            if n == 0:
                return 0
            return depth(n - 1) + 1

        @kernel
        def caller():
            return depth(5)

        @kernel
        def even(n):
            if n == 0:
                return True
            return odd(n - 1)

        @kernel
        def odd(n):
            if n == 0:
                return False
            return even(n - 1)
        """,
    )
    for module in (fresh(), fresh()):
        assert (module.depth(3), module.caller()) == (3, 5)
    with pytest.raises(TypeError, match="may call itself, but only directly"):
        module.even(4)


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


@kernel
def _either(table, fallback):
    if table is None:
        return fallback[0]
    return table[0]


def test_only_one_branch_of_a_test_for_none_is_compiled():
    """The other would not compile, since a number has no items."""
    assert (_either(np.full(1, 7), 0), _either(None, np.full(1, 8))) == (7, 8)


@kernel
def _set_in_branches(n):
    for i in range(n):
        square = i * i
    if n > 2:
        late = n * 1000
    return square + late if n > 2 else square


def test_variables_that_are_set_in_a_loop_or_a_branch_keep_their_values():
    assert [_set_in_branches(n) for n in (1, 2, 5)] == [0, 1, 5016]
