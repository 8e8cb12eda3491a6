"""Refusing work that would not fit in memory, before the system ends the process for it."""

from pathlib import Path

# A container's limit, under either version of Linux's control groups. psutil knows only the host.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**24


def available() -> int:
    """How many more bytes this process can use."""
    import psutil  # Slow to import, and small jobs never ask.

    texts = [path.read_text().strip() for path in map(Path, _LIMIT_FILES) if path.exists()]
    used = psutil.Process().memory_info().rss
    left = [int(text) - used for text in texts if text.isdigit()]
    return max(min([psutil.virtual_memory().available, *left]), 0)


def require(needed: float, what: str, settings: str = "their number") -> None:
    """Raise `MemoryError` unless `what`, a plural, has room for its `needed` bytes."""
    if needed > _ALWAYS_FITS and needed > (free := available()):
        raise MemoryError(
            f"{what} need about {needed / 2**20:,.0f} MiB, but only {free / 2**20:,.0f} MiB is "
            f"free: lower {settings}"
        )
