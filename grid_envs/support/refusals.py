"""Telling a refusal, which one line explains, from a bug, which needs its traceback.

Both may be a plain `ValueError`. They differ in whose code raised them, and whether on purpose.
"""

import dis
import re
import site
import sys
import traceback
from types import FrameType

from grid_envs import errors

_GENERAL_ADVICE = (
    f"{errors.MEMORY_ADVICE}the number of games at once (n_envs), the steps that are kept "
    "(n_steps, buffer_size), or the size of the board, network or search."
)
_AMOUNT = re.compile(r"to allocate (\d[\d.]*) ?(\w+)")  # As NumPy and PyTorch both word it.


def refusal(error: Exception) -> str | None:
    """The line that says all there is to say about an error, or None if it is a bug."""
    if errors.is_out_of_memory(error):
        if _came_from_a_raise_statement(error) and _is_ours(_frames(error)[-1]):
            return str(error)  # It was foreseen, and says what to do.
        return f"out of memory{_shortage(error)}. {errors.memory_advice(error) or _GENERAL_ADVICE}"
    if isinstance(error, errors.MissingExtraError):
        return str(error)
    if not _is_refusal(error) or _wraps_a_users_error(error):
        return None
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _shortage(error: Exception) -> str:
    found = _AMOUNT.search(str(error))
    if found is None:
        return ""
    amount, unit = found.groups()
    if unit == "bytes":
        amount, unit = f"{float(amount) / 2**20:,.0f}", "MiB"
    return f": another {amount} {unit} was needed"


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, BrokenPipeError):  # The reader has left, so there is nobody to tell.
        return False
    # The first frame is that of `reporting_mistakes`, and the second is the script that uses it.
    frames = [frame for frame in _frames(error)[1:] if not _is_standard(frame)]
    if not frames:
        return False
    if isinstance(error, OSError):
        if _is_ours(next((f for f in reversed(frames) if not _is_installed(f)), frames[-1])):
            return True
    elif not isinstance(error, ValueError | TypeError):
        return False
    within_the_script = all(frame.f_globals is frames[0].f_globals for frame in frames)
    by_the_script = within_the_script and _frames(error)[-1] is frames[-1]
    return _came_from_a_raise_statement(error) and (_is_ours(frames[-1]) or by_the_script)


def _wraps_a_users_error(error: Exception) -> bool:
    """Whether it only passes on the failure of a user's function that grid_envs called."""
    if error.__cause__ is None:
        return False
    own_frames = set(_frames(error.__cause__)) - set(_frames(error))
    return any(not (_is_ours(f) or _is_standard(f) or _is_installed(f)) for f in own_frames)


def _came_from_a_raise_statement(error: Exception) -> bool:
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None:
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_standard(frame: FrameType) -> bool:
    return _module(frame).partition(".")[0] in sys.stdlib_module_names


def _is_ours(frame: FrameType) -> bool:
    return f"{_module(frame)}.".startswith("grid_envs.")


def _is_installed(frame: FrameType) -> bool:
    """Whether the frame is in someone else's library."""
    folders = (*site.getsitepackages(), site.getusersitepackages())
    file = str(frame.f_globals.get("__file__"))
    return file.startswith(folders) and not _is_ours(frame)
