"""Telling a model from other objects, without importing SB3 or PyTorch."""


def is_sb3_model(source: object) -> bool:
    """Whether `source` is an SB3 model or policy."""
    return hasattr(source, "predict") and hasattr(source, "observation_space")


def is_sb3_or_torch_model(source: object) -> bool:
    """Whether `source` is an SB3 model or any PyTorch module."""
    is_module = hasattr(source, "forward") and hasattr(source, "state_dict")
    return is_module or is_sb3_model(source)
