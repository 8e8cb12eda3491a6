import errno
import os
import shutil
from collections import namedtuple

import numba
import numpy as np
import pytest
from numba.core.codegen import CPUCodegen

from grid_envs.compiled import cache as store
from grid_envs.compiled import digest
from tests.compiled.modules import fresh, was_cached, write
from tests.driving import ROOT, python

DOUBLE = "@kernel\ndef double(x):\n    return x * 2\n"


@pytest.fixture
def double(cache):
    write("outside.py", DOUBLE)
    return lambda: fresh().double


def test_a_second_start_compiles_nothing(cache, double):
    first, second = double(), double()
    assert first(4) == second(4) == 8
    assert was_cached(second) and not was_cached(first)
    assert len(list(cache.rglob("*.*"))) == 1


def test_a_full_cache_drops_what_was_unused_for_longest(cache, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        store.write(key, key, bytes(1000))
        os.utime(next(cache.rglob(f"{key}-*")), (age, age))
    assert store.read("a", "a") == bytes(1000)
    store.write("d", "d", bytes(1000))
    assert [key for key in "abcd" if store.read(key, key)] == ["a", "c", "d"]


def _flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda old: old[: len(old) // 2], lambda old: b"", lambda old: b"[1]", _flip_a_bit],
    ids=["cut short", "emptied", "replaced", "one bit"],
)
def test_a_damaged_file_is_compiled_again_and_mended(cache, double, damage):
    double()(4)
    (path,) = cache.rglob("*.code")
    path.write_bytes(damage(path.read_bytes()))
    second, third = double(), double()
    assert second(4) == third(4) == 8
    assert was_cached(third) and not was_cached(second)


def test_code_under_another_variants_name_is_not_run(cache, double):
    first = double()
    first(4), first(0.25)
    one, other = cache.rglob("*.code")
    shutil.copy(one, other)
    later = double()
    assert (later(4), later(0.25)) == (8, 0.5)


def test_a_full_disk_only_costs_the_caching(cache, double, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert double()(4) == 8
    assert not list(cache.rglob("*.*"))


def test_kernels_run_with_nothing_writable(cache, double, monkeypatch):
    def refused(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "makedirs", refused)
    first, second = double(), double()
    assert first(4) == second(4) == 8
    assert not was_cached(second)


def test_another_processor_or_version_gets_its_own_code(double, monkeypatch):
    double()(4)
    for owner, name, value in [
        (CPUCodegen, "_get_host_cpu_name", lambda _: "another"),
        (numba, "__version__", "0.1"),
        (np, "__version__", "1.0"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(digest, "toolchain", digest.toolchain.__wrapped__)
            patch.setattr(owner, name, value)
            other = double()
            assert other(4) == 8 and not was_cached(other), name


def test_tuples_of_one_name_with_their_fields_in_another_order_are_told_apart(cache):
    write("outside.py", "@kernel\ndef left(pair):\n    return pair.left\n")
    assert fresh().left(namedtuple("Pair", "left right")(1, 2)) == 1
    assert fresh().left(namedtuple("Pair", "right left")(1, 2)) == 2


def test_variants_from_two_processes_never_share_a_symbol(cache):
    """Numba numbers functions and struct types as it meets them, so both would get one name."""
    source = "@kernel\ndef a(structs):\n    return structs[0].a\n"
    write("outside.py", source + "@kernel\ndef b(structs):\n    return a(structs)\n")
    script = (
        "import sys, numpy as np, outside\n"
        "print(outside.a(np.array([(1, 2)], [(name, 'i8') for name in sys.argv[1]])))"
    )
    assert python("-c", script, "ab").stdout == "1\n"
    assert python("-c", script, "ba").stdout == "2\n"
    module = fresh()
    arrays = [np.array([(1, 2)], [(name, "i8") for name in order]) for order in ("ab", "ba")]
    assert [module.b(array) for array in arrays] == [1, 2]
    assert was_cached(module.a)


def test_a_new_process_loads_kernels_that_need_the_rest_of_numba(cache):
    write(
        "outside.py",
        """
        import numba

        @numba.njit(_nrt=True)
        def allocates(n):
            return np.arange(n)[-1] + 1

        @kernel
        def f(n):
            return allocates(n)
        """,
    )
    assert fresh().f(3) == 3
    result = python("-c", "from outside import f; print(f(3), len(f.stats.cache_hits))")
    assert result.stdout == "3 1\n", result.stderr


def test_a_change_of_settings_within_a_process_stores_nothing(cache, double, monkeypatch):
    monkeypatch.setenv("NUMBA_LOOP_VECTORIZE", "0")
    assert double()(4) == 8
    monkeypatch.delenv("NUMBA_LOOP_VECTORIZE")
    assert not list(cache.rglob("*.*"))


def test_a_second_process_compiles_and_links_nothing_for_any_kind_of_game():
    script = (
        "import sys, gymnasium as gym, tests.games.samples\n"
        "from grid_envs.compiled import notice\n"
        "from grid_envs.evaluation import evaluate\n"
        "if sys.argv[1] == 'second':\n"
        "    notice.Notice.on_start = lambda *_: sys.exit('it compiles')\n"
        "for env_id in ('Grid2048-v0', 'Gomoku-v0', 'ConnectFour-v0', 'Pig-v0'):\n"
        "    evaluate(env_id, 'mcts:simulations=2', 1, max_steps=1)"
    )
    for turn in ("first", "second"):
        result = python("-c", script, turn, env=os.environ | {"PYTHONPATH": str(ROOT)})
        assert result.returncode == 0, result.stderr
