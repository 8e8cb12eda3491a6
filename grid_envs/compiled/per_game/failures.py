"""Turning Numba's failure to compile a user's method into the line, the cause and the cure.

Numba's own message repeats the failure for each call that led to it, and lists every overload
that didn't fit.
"""

import linecache
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import NamedTuple

from numba.core.errors import TypingError

from grid_envs.errors import RulesError, is_out_of_memory

_GUIDE = "The guide 'Adding a game' lists what compiles."
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_QUOTED_SOURCE = re.compile(r'File ".*", line \d+:\n(?:.*\n){1,5}?\s*\^')
_LONGEST_CAUSE = 200

# A pattern in Numba's message, and the cause with its cure. The first one that matches is used.
_CAUSES = {
    r"'(\w+)'.*failures\.JitClass": r"\1 is a jitclass, whose indexes can't be checked: "
    "use a NamedTuple and plain functions",
    r"'(\w+)'.*digest\.Unassigned": r"\1 has no value yet",
    r"(reading self\.\w+ raised|self\.\w+ (is|holds)|self has no|flat needs) .*": r"\g<0>",
    r"compiled code would ignore .*": r"\g<0>",
    r"global name 'super'|LOAD_SUPER_ATTR|'__class__'": "super() doesn't compile: give the "
    "parent's method a second name in your class, as in `plain_play = Parent.play`",
    r"global name '(\w+)'.*<class '(list|dict|set)'>": r"the global \1 is a \2: make it a tuple "
    "or an array",
    r"reflected (list|set).*variable '(\w+)' in globals": r"the global \2 is a \1: make it a "
    "tuple or an array",
    r"OverloadSelector.*\((List|Set)\(": "it reads a global list or set: make that a tuple or an "
    "array",
    r"global name '(\w+)'.*<class 'tuple'>": r"the tuple \1 holds something other than numbers, "
    "strings, tuples and arrays",
    r"global name '(\w+)'.*<class 'type'>|Unknown attribute '\w+' of type typeref": "classes "
    "don't compile, but for NamedTuple and Enum: use numbers, tuples and arrays, and read a "
    "game's constants through self",
    r"global name '(\w+)'.*<class '([\w.]+)'>": r"\1 is a \2, which compiled code can't use: "
    "use plain functions, numbers, tuples and arrays",
    r"name '(\w+)' is not defined": r"the name \1 is not defined",
    r">>> (setitem|i\w+)\(readonly|Cannot modify readonly": "an array of self or a global is "
    "readonly here: keep all that changes in the board",
    r"resolve setattr": "attributes can't be set here: keep all that changes in the board",
    r"opcode \(STORE_(GLOBAL|DEREF)\)": "globals can't be set here: keep all that changes in the "
    "board",
    r"opcode \(IMPORT_NAME\)": "import doesn't compile: move it to the top of the file",
    r"opcode \(UNPACK_EX\)": "unpacking with * doesn't compile: index or slice it",
    r"Cannot bind .* to signature '(.*)' due to \"TypeError: (.*)\"": r"a call doesn't fit the "
    r"parameters \1: \2",
    r"runaway recursion": "the type of a recursive call's result is unknown: return a plain value "
    "in the case that ends the recursion",
    r"yield in a closure": "a generator expression doesn't compile: write a list comprehension "
    "or a loop",
    r"Cannot unify (.*) and (.*) for '([A-Za-z_]\w*)": r"\3 is both \1 and \2: give each "
    "variable one type",
    r"Can't unify return type from the following types: (.*)": r"it returns values of different "
    r"types (\1): return one type",
    r"imprecise type (list|DictType|set)|Cannot infer the type of variable": "the type of an "
    "empty list, set or dict is unknown: put a first item in it",
    r"\*\*kwargs|CALL_FUNCTION_EX|DICT_MERGE": "**keywords doesn't compile: name the arguments",
    r"Unknown attribute '(\w+)' of type (Module\(<module '([\w.]+)'.*)": r"\3.\1 doesn't "
    "compile: write it with loops",
    r"Unknown attribute '(\w+)' of type (.*)": r"compiled code has no .\1 for \2",
    r"unsupported NumPy function '([\w.]+)'": r"\1 doesn't compile: write it with loops",
    r"Only accept returning of array|NRT required": "with CHECKED = False nothing may allocate or "
    "return an array: fill one that is passed in",
    r">>> ([gs]etitem)\(array\(.*?\), (\w*Tuple\(.*)?float\d+": r"\1 doesn't compile for "
    "these types, since an index is a float: divide with //, or wrap it in int()",
    r">>> getitem\(Tuple\(": "a tuple whose items differ in type or length needs a constant index: "
    "use an array, or if and elif",
    r">>> (\w+)\((.*)\)": r"\1 doesn't compile for these types: \2",
}


class JitClass:
    """Stands in for a class from `numba.experimental.jitclass`, so that using it fails."""


class _Failure(NamedTuple):
    code: CodeType
    error: Exception


_FAILURES: list[_Failure] = []  # Innermost first. The compiler's lock guards the list.


@contextmanager
def noting(function: FunctionType) -> Iterator[None]:
    """Record the error if one of a user's functions fails to compile within the block."""
    try:
        yield
    except Exception as error:
        _FAILURES.append(_Failure(function.__code__, error))
        raise


@contextmanager
def explaining(title: str, method: CodeType, usage: str) -> Iterator[None]:
    """Turn a method's failure to compile within the block into a short `RulesError`.

    :param usage: What the method must take and return.
    """
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise
        cause = _cause(error)
        # The innermost failure with this cause is the source, and its callers only repeat it.
        # Failures with other causes were attempts from which Numba recovered.
        failure = next((noted for noted in _FAILURES if _cause(noted.error) == cause), None)
        if failure is None and not isinstance(error, TypingError):
            raise RulesError(f"{title} can't be compiled: {cause}") from error
        if failure is None:  # The method compiles, but its signature doesn't fit the call.
            cause = f"it must take {usage}"
            failure = _Failure(method, error)
        lines = [f"{title} can't be compiled: {cause}", *_source_location(failure), _GUIDE]
        raise RulesError("\n".join(lines)) from None
    finally:
        _FAILURES.clear()


def not_a_method(title: str, value: object) -> RulesError:
    return RulesError(
        f"{title} can't be compiled: it is a {type(value).__name__}. Make it a plain method, "
        "with no decorator but one that returns a plain function"
    )


def _source_location(failure: _Failure) -> list[str]:
    """The line that failed, as a traceback shows it."""
    code = failure.code
    location = getattr(failure.error, "loc", None)
    if location is not None and location.filename == code.co_filename:
        line = location.line
    elif found := re.search(rf"{re.escape(code.co_filename)} \((\d+)", str(failure.error)):
        line = int(found[1])
    else:
        line = code.co_firstlineno
    place = f'  File "{code.co_filename}", line {line}, in {code.co_name}'
    source = linecache.getline(code.co_filename, line).strip()
    return [place, f"    {source}"] if source else [place]


def _cause(error: Exception) -> str:
    message = _QUOTED_SOURCE.sub("", _COLOUR.sub("", str(error)))
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, message):
            return found.expand(cause)[:_LONGEST_CAUSE]
    lines = (line.strip() for line in message.splitlines())
    informative = (line for line in lines if line and not line.startswith("Failed in nopython"))
    return next(informative, type(error).__name__)[:_LONGEST_CAUSE]
