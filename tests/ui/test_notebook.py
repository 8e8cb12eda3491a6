import ctypes
import sys

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")

CELLS = (
    "from grid_envs.ui import watch; game = watch('Grid2048-v0', 'greedy', 0, fps=2000)",
    "from grid_envs.evaluation import *; evaluate('Grid2048-v0', 'greedy', 5, progress=True)",
    "tournament('Grid2048-v0', ['random', 'greedy'], 5, progress=True)",
)


@pytest.mark.skipif(IS_WINE, reason="a library of nbformat's doesn't load on Wine 8")
def test_a_real_kernel_animates_in_one_output_and_shows_tables():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    NotebookClient(notebook, kernel_name="python3").execute()
    (frame,), (figures,), (standings,) = (cell.outputs for cell in notebook.cells)
    assert frame.data["text/plain"].count("Score") == 1 and "Game over" in frame.data["text/plain"]
    assert "<td>mean score (95%)</td>" in figures.data["text/html"]
    assert "mean score (95%)" in figures.data["text/plain"]
    assert "<th>Elo (95%)</th>" in standings.data["text/html"]
