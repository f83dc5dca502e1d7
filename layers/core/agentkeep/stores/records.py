"""Typed, versioned records on top of the table's rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar, TypeVarTuple, cast

from pydantic import BaseModel, ConfigDict, PrivateAttr

from agentkeep.backoff import backoff
from agentkeep.errors import Corrupt, Unavailable
from agentkeep.stores.clock import Clock
from agentkeep.stores.table import ABSENT, ConditionCheck, ConditionFailed, Delete, Key, Put, Row, Table

T = TypeVar("T")
Records = TypeVarTuple("Records")
_ATTEMPTS = 12


class Value(BaseModel):
    """An immutable model. Its validator is built on first use, which keeps cold starts short."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Input(Value):
    """A request body. A misspelt field is an error, not a setting that silently does nothing."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Record(Value):
    """A row's content. It remembers the version that was read, so `put`, `delete` and `check` are compare-and-swap.

    `KEY` is where it is stored, with `{field}` for a field's value. A class whose key needs more overrides `key`.
    Every row carries its class's `FORMAT`. A new field with a default needs no new format; anything else needs one,
    and a step in `upgrade`.
    """

    KEY: ClassVar[Key]
    FORMAT: ClassVar[int] = 1
    _version: str = PrivateAttr(ABSENT)

    @property
    def key(self) -> Key:
        return self.KEY.format(**vars(self))

    @property
    def stored(self) -> bool:
        """Whether this came from the table, rather than being new."""
        return self._version != ABSENT

    def expiry(self) -> float | None:
        """When the row vanishes by itself."""
        return None

    def due(self) -> float | None:
        """When the tick should find the row."""
        return None

    def put(self, expect: str | None = None) -> Put:
        data = {"format": self.FORMAT, **self.model_dump(mode="json")}
        return Put(self.key, data, expect or self._version, self.expiry(), self.due())

    def delete(self, expect: str | None = None) -> Delete:
        return Delete(self.key, expect or self._version)

    def check(self) -> ConditionCheck:
        return ConditionCheck(self.key, self._version)

    def after(self, put: Put) -> Self:
        """This record as it would be read back once `put` is written."""
        record = self.model_copy()
        record._version = put.version
        return record

    def save(self, table: Table) -> Self:
        put = self.put()
        table.transact(put)
        return self.after(put)

    @classmethod
    def upgrade(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The data of an earlier format, in the current one."""
        return data

    @classmethod
    def from_row(cls, row: Row) -> Self:
        if row.data["format"] > cls.FORMAT:
            raise Corrupt(
                f"A {cls.__name__} record has format {row.data['format']}, and this release reads up to {cls.FORMAT}. "
                "Upgrade agentkeep.",
                code="newer_format",
            )
        record = cls.model_validate(cls.upgrade(row.data))
        record._version = row.version
        return record

    @classmethod
    def get(cls, table: Table, key: Key) -> Self | None:
        row = table.get(key)
        return cls.from_row(row) if row else None

    @classmethod
    def get_many(cls, table: Table, keys: Sequence[Key]) -> dict[Key, Self]:
        return {key: cls.from_row(row) for key, row in table.get_many(keys).items()}

    @staticmethod
    def get_or_blank(table: Table, *blanks: *Records) -> tuple[*Records]:
        """Read records of any classes in one call: for each blank, what is stored under its key, or else itself."""
        wanted = cast(Sequence[Record], blanks)
        rows = table.get_many(list(dict.fromkeys(blank.key for blank in wanted))) if wanted else {}
        found = (blank.from_row(rows[blank.key]) if blank.key in rows else blank for blank in wanted)
        return cast(tuple[*Records], tuple(found))

    @classmethod
    def query(
        cls,
        table: Table,
        partition: str,
        prefix: str = "",
        *,
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Iterator[Self]:
        return map(cls.from_row, table.query(partition, prefix, after=after, reverse=reverse, limit=limit))


def retrying(clock: Clock, attempt: Callable[[], T]) -> T:
    """Run a read-decide-write step again, after a jittered pause, for as long as it loses the compare-and-swap."""
    for number in range(_ATTEMPTS):
        try:
            return attempt()
        except ConditionFailed:
            clock.sleep(backoff(number, 0.005, 1))
    raise Unavailable("Too many writers are changing this at once. Nothing was written; try again.", retry_after=1)
