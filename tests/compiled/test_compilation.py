import os
import shutil

from tests.driving import ROOT, python

STEP = "import gymnasium as g; e = g.make('grid_envs:TicTacToe-v0'); e.reset(); print(e.step(0)[1])"


def test_importing_loads_no_heavy_library():
    heavy = ("numba", "torch", "pygame", "pettingzoo", "PIL")
    result = python("-c", f"import sys, grid_envs; print([m for m in {heavy} if m in sys.modules])")
    assert result.stdout.strip() == "[]"


def test_stepping_works_with_nothing_writable(tmp_path):
    """Files in place of the cache folders block root too, which permissions would not."""
    package = shutil.copytree(
        ROOT / "grid_envs", "grid_envs", ignore=shutil.ignore_patterns("__py*")
    )
    for module in (tmp_path / package).rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = str(tmp_path / "grid_envs/__pycache__/home")
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    result = python("-c", STEP, env=os.environ | dict.fromkeys(names, blocked))
    assert result.returncode == 0, result.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_editing_a_callee_in_another_file_never_runs_stale_code(tmp_path):
    shutil.copytree(ROOT / "grid_envs", "grid_envs", ignore=shutil.ignore_patterns("__py*"))
    header = "from grid_envs.compiled.jit import kernel\n"
    (tmp_path / "grid_envs/outer.py").write_text(
        f"{header}from grid_envs.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    for value in (1, 22):
        source = f"{header}@kernel\ndef inner():\n    return {value}\n"
        (tmp_path / "grid_envs/inner.py").write_text(source)
        result = python("-c", "from grid_envs.outer import outer; print(outer())")
        assert result.stdout.strip() == str(value), result.stderr


def test_a_missing_extra_names_the_install_command():
    result = python(
        "-c", "import sys; sys.modules['pettingzoo'] = None; import grid_envs.multiagent"
    )
    assert 'pip install ".[multiagent]"' in result.stderr
