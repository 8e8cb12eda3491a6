"""Classes that take the place of those which old pickles name, and which are gone."""

from typing import Any, Self


class Unused:
    """Stands in for an object that today's classes build again, or do without."""

    def __new__(cls, *arguments: object) -> Self:
        return super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        pass


class Attributes:
    """Stands in for an object whose attributes a migration reads."""


class Values(tuple[Any, ...]):
    """Stands in for a named tuple whose values a migration reads."""

    def __new__(cls, *values: object) -> Self:
        return super().__new__(cls, values)


def become(stand_in: object, cls: type) -> Any:
    """Turn a stand-in into an object of one of today's classes, and return it.

    The object itself must change, since the pickle may already have put it in other objects.
    """
    stand_in.__class__ = cls
    return stand_in
