"""Frames that replace each other in one output of a Jupyter cell."""

import sys
from collections.abc import Callable


def is_running() -> bool:
    """Whether this program is a notebook's kernel. If it is, IPython has been imported."""
    if "IPython" not in sys.modules:
        return False
    return hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def new_output() -> Callable[[str], None]:
    """Add an output to the cell, and return the function that replaces its text."""
    from IPython.display import DisplayHandle

    output = DisplayHandle()
    output.display({"text/plain": ""}, raw=True)
    return lambda text: output.update({"text/plain": text}, raw=True)
