"""Gathering the attributes of `self` that a compiled method may read."""

import inspect

import numpy as np

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.per_game.cloning import Cloner
from grid_envs.compiled.per_game.layouts import Scope, type_of

_CLONERS: dict[str, Cloner] = {}  # By the digest of the code that each has copied.
_FAILED: set[str] = set()  # The keys of the cloners whose code has failed to compile.
_MISSING = object()


def scope_for(owner: object, method: str, checked: bool) -> Scope:
    """The attributes of `owner` that a method and its helpers may read.

    Bytecode shows the names of attributes, but not whose they are. So the scope gets every
    such name that the owner has. An attribute that can't be compiled is refused only if the
    compiler finds that it is really read.
    """
    values: dict[str, object] = {}
    methods: dict[str, Function] = {}
    functions: dict[str, Function] = {}
    refusals: dict[str, str] = {}
    names = [method]
    for name in names:  # The list grows meanwhile.
        if inspect.getattr_static(owner, name, _MISSING) is _MISSING:
            continue
        try:
            value = getattr(owner, name)
            function = _function_of(owner, name, value)
            if function is None:
                values[name] = _shared(name, value, checked)
                continue
        except _Refusal as refusal:
            refusals[name] = str(refusal)
            continue
        except Exception as error:  # A property may raise anything.
            refusals[name] = f"reading self.{name} raised {type(error).__name__}: {error}"
            continue
        if function is value:
            functions[name] = function
        else:
            methods[name] = function
        names += [found for found in _attributes_named_by(function) if found not in names]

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
        methods={name: cloner.clone(function) for name, function in methods.items()},
        functions={name: cloner.clone(function) for name, function in functions.items()},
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


def _function_of(owner: object, name: str, value: object) -> Function | None:
    """The function that an attribute is, or is a method for."""
    function = value.__func__ if inspect.ismethod(value) else value
    if not callable(function) or digest.python_function(function) is None:
        return None
    if not inspect.ismethod(value) or value.__self__ is owner:
        return function
    # A class method gets `self` in place of the class. That is right unless it reads an attribute
    # that the instance has set for itself.
    overridden = vars(owner).keys() & _attributes_named_by(function)
    if value.__self__ is type(owner) and not overridden:
        return function
    raise _Refusal(f"self.{name} is a method of a class or another object: make it a plain method")


def _attributes_named_by(function: Function) -> list[str]:
    """The attribute names in a user's function and in the user's functions that it calls."""
    names = []
    for reached in digest.reach(function):
        plain = digest.python_function(reached)
        if plain is not None and not digest.is_internal(reached):
            names += digest.attributes(plain.__code__)
    return list(dict.fromkeys(names))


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
