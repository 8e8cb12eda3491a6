"""Whether this processor gains by mixed precision."""

import torch


def has_bfloat16() -> bool:
    """Whether the CPU has instructions for bfloat16, which about double a small network's speed.

    On any other CPU, PyTorch emulates bfloat16, which is slower than float32. Every CPU with AMX
    has these instructions too. The oldest PyTorch that we support has no public way to ask.
    """
    return torch.cpu._is_avx512_bf16_supported()
