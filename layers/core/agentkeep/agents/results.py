"""Keeping a result of any size beside a record that must stay small."""

import secrets

from agentkeep.stores.objects import SCRATCH, Objects
from agentkeep.stores.records import Value

INLINE_BYTES = 16_000


class StoredResult(Value):
    """A request's result as JSON: here if it is small, and otherwise in a scratch object, which lasts two days."""

    text: str | None = None
    object_key: str | None = None

    @classmethod
    def of(cls, objects: Objects, result: Value) -> "StoredResult":
        text = result.model_dump_json(by_alias=True)
        if len(encoded := text.encode()) <= INLINE_BYTES:
            return cls(text=text)
        key = f"{SCRATCH}results/{secrets.token_hex(16)}"
        objects.put(key, encoded)
        return cls(object_key=key)

    def read(self, objects: Objects) -> str:
        return objects.get(self.object_key).decode() if self.object_key else self.text or ""
