import sys

import numba
import pytest

from tests.compiled.modules import forget


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder, and a working folder from which modules can be imported."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # It misses two edits in one second.
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
        numba.config.reload_config()
        yield tmp_path / "kernels"
    numba.config.reload_config()
    forget()
