"""Scopes: named values that a part reads as attributes, as a method reads those of `self`.

A part is compiled for the types of the values alone, and reads each through a function that it
only declares. `linking.py` defines those functions, so one part serves every board size. Booleans
and None are known from the start, and a branch that one of them rules out is not compiled.
"""

from collections.abc import Mapping, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.datamodel import models
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import register_model

from grid_envs.compiled import digest
from grid_envs.compiled.digest import Function
from grid_envs.compiled.intrinsics import Builder, Context, NumbaType, Signature, Value


class ScopeType(types.Type):  # type: ignore[misc]
    """The Numba type of a scope. At run time a scope is the address of a table of its data.

    :param label: Tells the scope from the others in one kernel.
    :param fields: The type of each value.
    :param flags: The values that are booleans.
    :param methods: Parts that take the scope as `self`.
    :param functions: Parts that take no `self`.
    :param refusals: The error message for each attribute that can't be read.
    :param code: A digest of the `methods` and `functions`.
    """

    def __init__(
        self,
        label: str,
        fields: Mapping[str, NumbaType],
        flags: Mapping[str, bool],
        methods: Mapping[str, Function],
        functions: Mapping[str, Function],
        refusals: Mapping[str, str],
        code: str,
    ) -> None:
        self.label = label
        self.fields = fields
        self.flags = flags
        self.methods = methods
        self.functions = functions
        self.refusals = refusals
        self.code = code
        kinds = {name: digest.of_type(kind) for name, kind in fields.items()}
        super().__init__(f"{label}_{digest.digest(kinds, flags, refusals, code)}")

    def reader(self, module: ir.Module, context: Context, name: str) -> ir.Function:
        """The function that gives an attribute's value from the address of the table."""
        kind = ir.FunctionType(context.get_value_type(self.fields[name]), [cgutils.voidptr_t])
        return cgutils.get_or_insert_function(module, kind, f"{self.label}.{name}")


class BoundMethodType(types.Callable):  # type: ignore[misc]
    """The Numba type of one of a scope's `methods`. At run time it is the address of its scope."""

    def __init__(self, scope: ScopeType, method: str) -> None:
        self.scope = scope
        self.part = types.Dispatcher(scope.methods[method])
        super().__init__(f"{scope}.{method}")

    def get_call_type(
        self, context: Context, arguments: Sequence[NumbaType], keywords: Mapping[str, NumbaType]
    ) -> Signature:
        signature = self.part.get_call_type(context, (self.scope, *arguments), keywords)
        return signature and signature.as_method().replace(recvr=self)

    def get_call_signatures(self) -> tuple[tuple[Signature, ...], bool]:
        return (), True

    def get_impl_key(self, signature: Signature) -> Function:
        return _call_method


register_model(ScopeType)(models.OpaqueModel)
register_model(BoundMethodType)(models.OpaqueModel)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = ScopeType

    def generic_resolve(self, scope: ScopeType, name: str) -> NumbaType:
        if name in scope.methods:
            return BoundMethodType(scope, name)
        if name in scope.functions:
            return types.Dispatcher(scope.functions[name])
        if name in scope.fields:
            return scope.fields[name]
        raise TypingError(scope.refusals.get(name, f"self has no attribute {name!r}"))


@imputils.lower_getattr_generic(ScopeType)  # type: ignore[untyped-decorator]
def _read(context: Context, builder: Builder, scope: ScopeType, table: Value, name: str) -> Value:
    if name in scope.fields:
        return builder.call(scope.reader(builder.module, context, name), [table])
    return table


@imputils.lower_setattr_generic(ScopeType)  # type: ignore[untyped-decorator]
def _refuse_to_set(*_: object) -> None:
    raise TypingError("can't resolve setattr")


def _call_method(
    context: Context, builder: Builder, signature: Signature, values: list[Value]
) -> Value:
    method, *arguments = signature.args
    unbound = signature.return_type(method.scope, *arguments)
    return context.get_function(method.part, unbound)(builder, values)


imputils.lower_builtin(_call_method, BoundMethodType, types.VarArg(types.Any))(_call_method)
