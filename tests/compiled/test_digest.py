"""An edit to anything that a kernel reaches is noticed, in a package that is not ours."""

import pytest

from tests.compiled.modules import fresh, was_cached, write

CALLEE = "@inline\ndef value():\n    return {}\n"

# The file that is edited, its source, and how the kernel imports from it and uses it.
EDITS = {
    "a constant in __init__.py": ("__init__", "N = {}", "from outside import N", "N"),
    "a callee in __init__.py": ("__init__", CALLEE, "from .. import value", "value()"),
    "a callee by its module": ("other", CALLEE, "import outside.other", "outside.other.value()"),
    "another kernel": (
        "other",
        CALLEE.replace("inline", "kernel"),
        "from ..other import value as renamed",
        "renamed()",
    ),
    "a default": ("other", "@inline\ndef f(n={}):\n    return n", "from ..other import f", "f()"),
    "a table": ("other", "T = np.full(2000, 0)\nT[999] = {}", "from ..other import T", "T[999]"),
    "a closure": (
        "other",
        "def make(n):\n    return inline(lambda: n)\nvalue = make({})",
        "from .. import other",
        "other.value()",
    ),
    "a function of Numba's own": (
        "other",
        "import numba\n" + CALLEE.replace("inline", "numba.njit"),
        "from ..other import value",
        "value()",
    ),
}


@pytest.mark.parametrize(("file", "source", "imports", "use"), EDITS.values(), ids=EDITS)
def test_an_edit_never_runs_stale_code(cache, file, source, imports, use):
    write("outside/__init__.py", "")
    write("outside/deep/step.py", f"{imports}\n@kernel\ndef step():\n    return {use}\n")
    for number, cached in ((1, False), (2, False), (2, True)):
        write(f"outside/{file}.py", source.format(number))
        step = fresh("outside.deep.step").step
        assert (step(), was_cached(step)) == (number, cached)


def test_an_edit_that_the_kernel_does_not_reach_keeps_the_cache(cache):
    for unused, cached in (("", False), ("# A remark.\nUNUSED = 5\n", True)):
        write("outside.py", unused + CALLEE.format(1) + "@kernel\ndef step():\n    return value()")
        step = fresh().step
        assert (step(), was_cached(step)) == (1, cached)
