"""Refusing work that would not fit in memory, before the system ends the process for it."""

from pathlib import Path

# A container's limit, under either version of Linux's control groups. psutil knows only the host.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**24  # Bytes.


def available() -> int:
    """How many more bytes this process can use."""
    import psutil  # psutil is slow to import, and small jobs never get here.

    texts = [path.read_text().strip() for path in map(Path, _LIMIT_FILES) if path.exists()]
    used = psutil.Process().memory_info().rss
    left_in_container = [int(text) - used for text in texts if text.isdigit()]  # Or it is "max".
    free: int = min([psutil.virtual_memory().available, *left_in_container])
    return max(free, 0)


def require(needed: float, what: str, settings: str = "their number") -> None:
    """Raise `MemoryError` unless `needed` bytes are free.

    :param what: What needs the memory, in the plural, such as `"the games"`.
    :param settings: What the message tells the user to lower.
    """
    if needed <= _ALWAYS_FITS:
        return
    free = available()
    if needed > free:
        raise MemoryError(
            f"{what} need about {needed / 2**20:,.0f} MiB, but only {free / 2**20:,.0f} MiB is "
            f"free: lower {settings}"
        )
