"""The attributes that a release up to 0.3 pickled for one object, on their way to named fields."""

import dataclasses
from typing import Any

from grid_envs.pickling import FIELDS_KEY, Stored


@dataclasses.dataclass
class OldPickle:
    """A migration takes each of the package's own attributes, and leaves those of users.

    :param instance: The object that is being unpickled.
    :param attributes: The old attributes that no migration has taken yet.
    :param fields: The fields of format 1 that have been found so far.
    """

    instance: Stored
    attributes: dict[str, Any]
    fields: dict[str, Any] = dataclasses.field(default_factory=dict)

    def take(self, attribute: str, default: object = None) -> Any:
        """Remove an attribute and return it. A pickle of an earlier release may lack it."""
        return self.attributes.pop(attribute, default)

    def move(self, *same_names: str, **attributes_by_field: str) -> None:
        """Turn attributes into fields of the same names, or of the names of the keywords."""
        names = {name: name for name in same_names} | attributes_by_field
        for field, attribute in names.items():
            if attribute in self.attributes:
                self.fields[field] = self.attributes.pop(attribute)

    def drop(self, *attributes: str) -> None:
        """Forget attributes that today's class builds again, or does without."""
        for attribute in attributes:
            self.attributes.pop(attribute, None)

    def state(self) -> dict[str, Any]:
        """Return the state that `Stored.__setstate__` takes."""
        return self.attributes | {FIELDS_KEY: {"format": 1, "fields": self.fields}}
