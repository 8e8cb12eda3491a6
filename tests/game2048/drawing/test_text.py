import re

import pytest

from tests.driving import started


@pytest.mark.parametrize("color", [True, False])
def test_text_stays_aligned_with_six_digit_tiles(color):
    start = {"board": [[131072, -1, 2, 0], [0] * 4, [0] * 4, [0] * 4]}
    text = started("Grid2048Hard-v0", start=start, render_mode="ansi", color=color).render()
    header, *grid, status = re.sub(r"\x1b\[[0-9;]*m", "", text).splitlines()
    assert (header, status) == ("Score: 0", "You win!")
    assert "131072" in text
    assert {len(line) for line in grid} == {37}
