"""A memory's files and a request's options, as they travel in JSON."""

import base64
from collections.abc import Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T", bound=Mapping[str, Any])
Files = Mapping[str, bytes | str | None]


def encode_file(content: bytes | str) -> dict[str, str]:
    """Content as it travels in JSON."""
    try:
        return {"text": content if isinstance(content, str) else content.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(cast(bytes, content)).decode()}


def decode_file(file: Mapping[str, Any]) -> bytes:
    return str(file["text"]).encode() if file.get("text") is not None else base64.b64decode(file["base64"])


def encode_files(files: Files) -> dict[str, dict[str, str] | None]:
    return {path: None if content is None else encode_file(content) for path, content in files.items()}


def decode_files(files: Mapping[str, Mapping[str, Any] | None]) -> dict[str, bytes | None]:
    return {path: None if file is None else decode_file(file) for path, file in files.items()}


def with_bytes(answer: T) -> T:
    return cast(T, {**answer, "files": decode_files(answer["files"])})


def filled(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value}


def save_query(wait: bool, dry_run: bool) -> dict[str, Any]:
    return filled(wait=wait and "push", dry_run=dry_run)
