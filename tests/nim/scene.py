"""A game of Nim as text and as a picture."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Scene:
    board: np.ndarray
    status: str

    def text(self, color):
        stick = "\x1b[33m|\x1b[0m" if color else "|"
        heaps = ["".join(stick if there else "." for there in heap) for heap in self.board]
        return "\n".join([*heaps, self.status, ""])

    def picture(self):
        return np.kron(self.board[..., None], np.full((32, 32, 3), 255)).astype(np.uint8)
