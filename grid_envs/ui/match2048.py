"""A person playing 2048."""

from typing import Any

from grid_envs.core.making import make_env
from grid_envs.game2048.rules import ACTION_NAMES, DIRECTIONS, UNDO
from grid_envs.support.checks import brief
from grid_envs.ui.match import NEVER_STALLS, Match

_DIRECTIONS = {word: j for j in range(DIRECTIONS) for word in ("wdsa"[j], ACTION_NAMES[j])}


class Match2048(Match):
    HELP = "W A S D or arrows: move   u: undo   r: restart   h: hint   q: quit"

    def __init__(
        self, env_id: str, options: dict[str, Any], seed: int | None, start: dict[str, Any] | None
    ) -> None:
        super().__init__(make_env(env_id, **{"undo": True} | options | NEVER_STALLS), seed, start)
        self._congratulated = self.env.engine.scene(0).won
        self._asking = False  # Whether to go on after a win.

    def _move(self, word: str) -> None:
        asked, self._asking = self._asking, False
        if asked and word in ("n", "no"):
            self._leave()
        elif word in _DIRECTIONS:
            self._try(_DIRECTIONS[word])
        elif not (asked and word in ("y", "yes", "c", "continue", "")):
            self._asking = asked
            raise ValueError(f"{brief(word)} is no move: use w, a, s or d.")

    def _undo(self) -> None:
        if self.over or not self.env.engine.options.undo:
            raise ValueError("The game is over." if self.over else "Undo is turned off.")
        self._try(UNDO)
        self._asking = False

    def _try(self, action: int) -> None:
        if not self.env.action_masks()[action]:
            raise ValueError(self.env.engine.why_illegal(0, action).capitalize() + ".")
        self._step(action)

    def _restart(self) -> None:
        super()._restart()
        self._congratulated, self._asking = self.env.engine.scene(0).won, False

    def _suggest(self, action: int) -> None:
        self.message = f"Hint: {ACTION_NAMES[action]}"

    def _announce(self) -> None:
        scene = self.env.engine.scene(0)
        self._asking |= scene.won and not self._congratulated
        self._congratulated = scene.won
        if self.over:
            self.message = f"Game over with a score of {scene.score}. Play again? (y/n)"
        elif self._asking:
            self.message = f"{self.message} You win! Go on? (y/n)".strip()
