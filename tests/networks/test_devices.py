import pytest
import torch

from grid_envs.networks.devices import checked_device


def test_a_device_that_works_is_returned():
    assert checked_device("cpu") == torch.device("cpu")
    assert checked_device("auto").type in ("cpu", "cuda")


@pytest.mark.parametrize("name", ["cuda:99", "abacus"])
def test_a_missing_device_is_refused(name):
    with pytest.raises(ValueError, match=f"--device {name} is not available"):
        checked_device(name)
