import importlib
import inspect
import operator

import pytest

from grid_envs.migrations.old_pickles.old_paths import OLD_NAMES, current_path


@pytest.mark.parametrize("path", OLD_NAMES)
def test_every_old_name_resolves_and_no_other_does(path):
    module = importlib.import_module(f"grid_envs.{path}")
    for name in OLD_NAMES[path]:
        assert callable(operator.attrgetter(name)(module))
    assert not hasattr(module, "no_such_name")


def test_a_module_that_has_old_names_keeps_its_own_source():
    module = importlib.import_module("grid_envs.planning.simulator")
    assert "class Simulator" in module.__loader__.get_source(module.__name__)
    assert inspect.getsourcefile(module).endswith("simulator.py")


def test_only_an_old_path_is_changed():
    assert current_path("grid_envs.sb3.cnn", "BoardCNN") == ("grid_envs.sb3", "BoardCNN")
    for path in (("grid_envs.sb3.cnn", "other"), ("sb3.cnn", "BoardCNN")):
        assert current_path(*path) == path
