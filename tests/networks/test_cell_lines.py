import numpy as np
import torch

from grid_envs.networks.cell_lines import CellEmbedding

WALL = 3


def test_a_cells_embedding_comes_from_the_pieces_along_its_four_lines():
    torch.manual_seed(0)
    layer = CellEmbedding(5, 8, size=6, reach=3)
    pieces = torch.randint(3, (5, 8))
    planes = torch.stack([pieces == 1, pieces == 2, pieces == 0]).float()[None]
    embeddings = layer(planes).view(5, 8, 6)
    padded = torch.nn.functional.pad(pieces, (3, 3, 3, 3), value=WALL)
    for row, col in np.ndindex(5, 8):
        total = torch.zeros(6)
        for down, across, kind in [(0, 1, 0), (1, 0, 1), (1, 1, 2), (1, -1, 2)]:
            line = [padded[3 + row + j * down, 3 + col + j * across] for j in (-1, -2, -3, 1, 2, 3)]
            pattern = torch.nn.functional.one_hot(torch.stack(line), WALL + 1).flatten().float()
            total += layer.read(pattern).view(3, 3, 6)[pieces[row, col], kind]
        torch.testing.assert_close(embeddings[row, col], total.relu())
    with torch.autocast("cpu"):
        torch.testing.assert_close(
            layer(planes).view(5, 8, 6).float(), embeddings, rtol=0, atol=0.02
        )
