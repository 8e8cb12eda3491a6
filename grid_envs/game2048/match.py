"""A person playing 2048 by single keys, who is asked whether to go on after a win."""

from collections.abc import Mapping, Sequence

from grid_envs.core.family_components.match import HUMAN, NO, YES, Match
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.kernels.rules import UNDO

_GO_ON = (*YES, "c", "continue", "")


class Match2048(Match[Engine2048]):
    MOVE_HELP = "Arrows or W A S D to move"
    TYPED = False

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, object],
        seed: int | None,
        start: Mapping[str, object] | None,
        seats: Sequence[object] = (HUMAN,),
    ) -> None:
        super().__init__(env_id, {"undo": True, **options}, seed, start, seats)

    def begin_game(self) -> None:
        super().begin_game()
        self._congratulated = self.env.engine.scene(0).won
        self._asking = False  # Whether the question to go on after a win is open.

    def enter_move(self, word: str) -> None:
        if self._asking and word in NO:
            self.leave()
        elif self._asking and word in _GO_ON:
            pass
        else:
            super().enter_move(word)
        self._asking = False

    def undo(self) -> None:
        """Undo is one of the game's own actions, so it stays in the record."""
        if self.over:
            raise ValueError("The game is over.")
        if not self.env.engine.game.undo:
            raise ValueError("Undo is turned off.")
        self.play(UNDO)
        self._asking = False

    def announce(self) -> None:
        scene = self.env.engine.scene(0)
        if scene.won and not self._congratulated:
            self._asking = True
        self._congratulated = scene.won
        if self.over:
            self.message = f"Game over with a score of {scene.score}. Play again? (y/n)"
        elif self._asking:
            self.message = f"{self.message} You win! Go on? (y/n)".strip()
