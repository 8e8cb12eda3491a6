"""What `self` holds in a compiled method."""

import inspect

import numpy as np

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.per_game.cloning import Cloner
from grid_envs.compiled.per_game.layouts import Scope, type_of

_CLONERS: dict[str, Cloner] = {}  # By the digest of the code that each has copied.
_FAILED: set[str] = set()  # Such digests.


def scope_for(owner: object, method: str, checked: bool) -> Scope:
    """The attributes of `owner` that a method and its helpers may read.

    Whose attribute a name in their code is, only the compiler knows. So the scope gets each one
    that the owner has too, and one that can't be compiled is refused only if it is really read.
    """
    values: dict[str, object] = {}
    methods: dict[str, Function] = {}
    functions: dict[str, Function] = {}
    refusals: dict[str, str] = {}
    names = [method]
    for name in names:  # The list grows meanwhile.
        if inspect.getattr_static(owner, name, names) is names:
            continue
        try:
            value = getattr(owner, name)
            function = _function_of(owner, name, value)
            if function is None:
                values[name] = _shared(name, value, checked)
                continue
        except Exception as error:  # A property may raise anything.
            refusals[name] = str(error) if isinstance(error, _Refusal) else _raised(name, error)
            continue
        (functions if function is value else methods)[name] = function
        names += [each for each in _attributes_named_by(function) if each not in names]

    code = digest.of_function(*methods.values(), *functions.values())
    key = digest.digest(code, list(methods), list(functions), checked)
    while key in _FAILED:
        key = digest.digest(key)
    if key not in _CLONERS:
        _CLONERS[key] = Cloner(checked)
    cloner = _CLONERS[key]
    return Scope(
        f"self_in_{method}",
        values,
        methods={name: cloner.clone(each) for name, each in methods.items()},
        functions={name: cloner.clone(each) for name, each in functions.items()},
        refusals=refusals,
        code=key,
    )


def discard(scope: Scope) -> None:
    """After a failure to compile, let the next scope for the same code begin afresh.

    Numba would only repeat its error, though the lines may have moved or be in another cell.
    """
    _FAILED.add(scope.kind.code)


class _Refusal(Exception):
    """Why compiled code can't read an attribute, and what to write."""


def _raised(name: str, error: Exception) -> str:
    return f"reading self.{name} raised {type(error).__name__}: {error}"


def _function_of(owner: object, name: str, value: object) -> Function | None:
    """The function that an attribute is, or is a method for."""
    function = value.__func__ if inspect.ismethod(value) else value
    if not callable(function) or digest.python_function(function) is None:
        return None
    if not inspect.ismethod(value) or value.__self__ is owner:
        return function
    # A class method gets `self` in place of the class, which is right if they hold the same.
    own = vars(owner).keys() & _attributes_named_by(function)
    if value.__self__ is type(owner) and not own:
        return function
    raise _Refusal(f"self.{name} is a method of a class or another object: make it a plain method")


def _attributes_named_by(function: Function) -> list[str]:
    reached = (each for each in digest.reach(function) if not digest.is_ours(each))
    plain = filter(None, map(digest.python_function, reached))
    return list(dict.fromkeys(name for each in plain for name in digest.attributes(each.__code__)))


def _shared(name: str, value: object, checked: bool) -> object:
    """A value as compiled code holds it. Every game shares it, so none may write to it."""
    try:
        type_of(value)
    except TypeError as error:
        cure = "make it a tuple or an array"
        if callable(value):
            cure = "make it a plain method, and remove its decorator if it has one"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            cure = "make it a tuple or an array, or read the part that you need in a property"
        verb = "holds" if isinstance(value, tuple) else "is"
        raise _Refusal(f"self.{name} {verb} {error}: {cure}") from None
    return _read_only(value) if checked else value


def _read_only(value: object) -> object:
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    if isinstance(value, tuple):
        items = map(_read_only, value)
        return getattr(value, "_make", tuple)(items)
    return value
