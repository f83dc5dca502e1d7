"""Views: the answers that show a stored record."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from agentkeep.stores.clock import moment
from agentkeep.stores.records import Record, Value

Moment = Annotated[datetime, BeforeValidator(lambda time: time if isinstance(time, datetime) else moment(time))]
"""A time, which may be given as records store it."""


class View(Value):
    @classmethod
    def of(cls, record: Record, /, **given: Any) -> Self:
        """Take each field that is not `given` from the record's attribute of that name. Nothing else is shown."""
        same = {name: getattr(record, name) for name in cls.model_fields if name not in given and hasattr(record, name)}
        return cls.model_validate(same | given, from_attributes=True)
