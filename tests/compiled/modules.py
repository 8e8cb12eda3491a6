"""Writing modules of kernels, and importing them as a new process would."""

import importlib
import sys
from pathlib import Path
from textwrap import dedent

HEADER = "import numpy as np\nfrom grid_envs.compiled.jit import inline, kernel\n"


def write(path, source):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(HEADER + dedent(source))


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] == "outside"]:
        del sys.modules[name]


def fresh(module="outside"):
    """Its kernels are new objects, which have only the cache on disk to go by."""
    forget()
    importlib.invalidate_caches()
    return importlib.import_module(module)


def was_cached(function):
    return bool(function.stats.cache_hits) and not function.stats.cache_misses
