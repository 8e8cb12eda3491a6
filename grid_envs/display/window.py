"""A desktop window that shows frames."""

import os

from grid_envs.errors import needs_extra
from grid_envs.support.arrays import Array

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
with needs_extra("render"):
    import pygame

__all__ = ["Window", "pygame"]


class Window:
    """A window that opens with its first frame."""

    def __init__(self, title: str = "grid_envs") -> None:
        self.title = title
        self._clock: pygame.time.Clock | None = None

    def show(self, frame: Array, fps: float = 0) -> None:
        """Show an RGB frame, no sooner after the last than `fps` allows."""
        size = frame.shape[1], frame.shape[0]
        screen = pygame.display.get_surface()
        if self._clock is None or screen is None or screen.get_size() != size:
            try:
                pygame.display.init()
                screen = pygame.display.set_mode(size)
            except pygame.error as error:
                raise OSError(f"can't open a window: {error}") from None
            pygame.display.set_caption(self.title)
            self._clock = pygame.time.Clock()
        screen.blit(pygame.image.frombuffer(frame.tobytes(), size, "RGB"), (0, 0))
        self._clock.tick(fps)
        pygame.event.pump()
        pygame.display.flip()

    def close(self) -> None:
        if self._clock is not None:
            pygame.display.quit()
        self._clock = None
