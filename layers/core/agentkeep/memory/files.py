"""A memory's files as they travel in JSON."""

import base64
import binascii
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, model_validator
from typing_extensions import TypedDict

from agentkeep.stores.records import Input

MAX_FILES_PER_SAVE = 20_000

Contents = Mapping[str, bytes | None]
"""Files by their path within the mount. None is a deletion."""


class File(TypedDict, total=False):
    """Either `text` or `base64`."""

    text: str
    base64: str


class SentFile(Input):
    """Either `text` or `base64`."""

    text: str | None = None
    base64: str | None = None
    _content: bytes = PrivateAttr()

    @model_validator(mode="after")
    def _decode(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError('a file is {"text": "..."} or {"base64": "..."}, or null to delete it')
        try:
            self._content = base64.b64decode(self.base64, validate=True) if self.base64 else (self.text or "").encode()
        except (binascii.Error, ValueError):
            raise ValueError("base64 is not valid; use the standard alphabet, padded, without line breaks") from None
        return self


SentFiles = Annotated[dict[str, SentFile | None], Field(max_length=MAX_FILES_PER_SAVE)]


def decoded(files: Mapping[str, SentFile | None]) -> dict[str, bytes | None]:
    return {path: None if file is None else file._content for path, file in files.items()}


def encoded(files: Contents) -> dict[str, File | None]:
    return {path: None if content is None else encode(content) for path, content in files.items()}


def encode(content: bytes) -> File:
    if b"\0" not in content:
        try:
            return {"text": content.decode()}
        except UnicodeDecodeError:
            pass
    return {"base64": base64.b64encode(content).decode()}
