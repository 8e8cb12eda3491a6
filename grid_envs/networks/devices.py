"""Checking the PyTorch device that a training script was asked to use."""

import torch
from stable_baselines3.common.utils import get_device


def checked_device(name: str) -> torch.device:
    """The PyTorch device of this name, or a `ValueError`. SB3 would silently use the CPU."""
    try:
        device = get_device(name) if name == "auto" else torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"--device {name} is not available: {reason}") from None
    return device
