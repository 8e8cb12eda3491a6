"""A child process that is talked to line by line, and that never outlives its use."""

import contextlib
import io
import os
import queue
import subprocess
import threading
import weakref

import psutil

from grid_envs.inarow.gomocup.protocol import MAX_LINE
from grid_envs.support import files

_BACKLOG = 1000  # With this many lines unread, a brain blocks instead of filling the memory.
_GRACE_SECONDS = 1.0


class LineProcess:
    """Runs a program. `kill` ends it and its descendants, as does garbage collection or exit."""

    def __init__(self, arguments: list[str]) -> None:
        self._process = subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._process_tree: set[psutil.Process] = set()
        with contextlib.suppress(psutil.NoSuchProcess):  # It may have failed already.
            self._process_tree.add(psutil.Process(self._process.pid))
        self._replies: queue.Queue[str | None] = queue.Queue(_BACKLOG)
        self._requests: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        closing = threading.Event()
        # Pipes block, so threads do the waiting. They hold no reference to this object.
        reading = (self._process, self._replies, closing)
        writing = (self._process, self._requests)
        threading.Thread(target=_read, args=reading, daemon=True).start()
        threading.Thread(target=_write, args=writing, daemon=True).start()
        self.kill = weakref.finalize(
            self, _kill, self._process, self._process_tree, self._requests, closing, os.getpid()
        )

    def send(self, *lines: str) -> None:
        _add_descendants(self._process_tree)  # A dead process's children can't be found later.
        self._requests.put("".join(f"{line}\r\n" for line in lines))

    def receive(self, seconds: float) -> str:
        """The next line. Raises `TimeoutError`, or `EOFError` once the process has gone."""
        if seconds <= 0:  # Even if lines wait: a process that never stops talking is late too.
            raise TimeoutError
        try:
            line = self._replies.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError from None
        if line is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
            raise EOFError(self._process.returncode)
        return line

    def finish(self, last_line: str) -> None:
        """Ask the process to leave, give it a moment, and then kill it."""
        self.send(last_line)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        self.kill()


def _read(
    process: "subprocess.Popen[bytes]", lines: "queue.Queue[str | None]", closing: threading.Event
) -> None:
    """Queue each line of the process's output, and then None for the end of the output."""

    def hand_over(line: str | None) -> None:
        while not closing.is_set():
            with contextlib.suppress(queue.Full):
                return lines.put(line, timeout=0.1)

    unfinished = b""
    with process.stdout or io.BytesIO() as pipe:
        # Lines may end in CR alone, and waiting to see whether LF follows would hang.
        while not closing.is_set():
            data = os.read(pipe.fileno(), MAX_LINE)
            if not data:
                break
            *complete, unfinished = (unfinished + data).replace(b"\r", b"\n").split(b"\n")
            unfinished = unfinished[:MAX_LINE]
            for line in complete:
                text = files.decode(line).strip()
                if text:
                    hand_over(text)
    hand_over(None)


def _write(process: "subprocess.Popen[bytes]", texts: "queue.SimpleQueue[str | None]") -> None:
    """Send the queued texts to the process, until None is queued."""
    with contextlib.suppress(OSError), process.stdin or io.BytesIO() as pipe:
        for text in iter(texts.get, None):
            pipe.write(text.encode())
            pipe.flush()


def _add_descendants(process_tree: set[psutil.Process]) -> None:
    for member in list(process_tree):
        with contextlib.suppress(psutil.Error):
            process_tree.update(member.children(recursive=True))


def _kill(
    process: "subprocess.Popen[bytes]",
    process_tree: set[psutil.Process],
    requests: "queue.SimpleQueue[str | None]",
    closing: threading.Event,
    owner: int,
) -> None:
    if os.getpid() != owner:  # A forked copy must leave its parent's brain alone.
        return
    closing.set()
    requests.put(None)
    _add_descendants(process_tree)
    for member in process_tree:
        with contextlib.suppress(psutil.Error):  # The process has gone, or may not be killed.
            member.kill()
    process.wait()
