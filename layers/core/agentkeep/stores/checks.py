"""What both backends refuse, so that nothing works on one machine and then fails on AWS."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from agentkeep.errors import Invalid, TooLarge
from agentkeep.stores.events import Event
from agentkeep.stores.queue import QueueMessage
from agentkeep.stores.table import MAX_ROW_BYTES, MAX_WRITES, Key, Put, Write

MAX_KEY_BYTES = 1_000
MAX_TRANSACTION_BYTES = 3_800_000
MAX_MESSAGE_BYTES = 200_000
MAX_SECRET_BYTES = 6_000
MAX_UPLOAD_BYTES = 5 * 2**30
_SECRET_NAME = re.compile(r"[\w.-]{1,100}(/[\w.-]{1,100}){0,7}", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")


def to_json(data: Any) -> str:
    """Compact JSON that can be stored as UTF-8: a lone surrogate, which UTF-8 cannot hold, is escaped."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


def fits_key(text: str) -> bool:
    return not _SURROGATE.search(text) and len(text.encode()) <= MAX_KEY_BYTES


def storable(key: Key) -> bool:
    """Whether a row could have this key. Keys often come from a URL, so a read of any other just finds nothing."""
    return bool(key.partition) and fits_key(key.partition) and fits_key(key.sort)


def encode_rows(writes: Sequence[Write]) -> dict[Key, str]:
    """Check a transaction against the table's limits, and return the JSON of each row that it puts."""
    if len(writes) > MAX_WRITES:
        raise ValueError(f"a transaction takes up to {MAX_WRITES} writes, not {len(writes)}")
    if len({write.key for write in writes}) < len(writes):
        raise ValueError("a transaction names one key twice")
    if not all(storable(write.key) for write in writes):
        raise Invalid(f"A name or id is longer than {MAX_KEY_BYTES:,} bytes, or is not valid Unicode. Use another.")
    rows = {write.key: to_json(write.data) for write in writes if isinstance(write, Put)}
    sizes = [len(text.encode()) for text in rows.values()]
    _check_size("A record", max(sizes, default=0), MAX_ROW_BYTES)
    _check_size("A transaction", sum(sizes), MAX_TRANSACTION_BYTES)
    return rows


def check_object_key(key: str) -> str:
    if not fits_key(key) or not {"", ".", ".."}.isdisjoint(key.split("/")) or not key.isprintable():
        raise Invalid(f"{key[:100]!r} cannot name a stored object. Use the key that the service issued.")
    return key


def check_secret_name(name: str) -> str:
    if not _SECRET_NAME.fullmatch(name) or not {".", ".."}.isdisjoint(name.split("/")):
        raise Invalid(f"{name[:100]!r} cannot name a secret. Use letters, digits, '.', '_' and '-'.")
    return name


def encode_secret(value: str) -> bytes:
    data = value.encode(errors="surrogatepass")
    _check_size("A credential", len(data), MAX_SECRET_BYTES)
    return data


def check_upload_size(size: int) -> int:
    _check_size("An upload", size, MAX_UPLOAD_BYTES)
    return size


def check_message(message: QueueMessage) -> QueueMessage:
    if not message.body or not message.body.isprintable():
        raise ValueError("a message's body is one line of printable text, such as JSON")
    _check_size("A message", len(message.body.encode()) + len(json.dumps(message.group)), MAX_MESSAGE_BYTES)
    return message


def encode_detail(event: Event) -> str:
    detail = to_json(event.detail)
    _check_size("An event", len(detail.encode()), MAX_MESSAGE_BYTES)
    return detail


def attachment(filename: str) -> str:
    """The `Content-Disposition` that saves a download under any name, and lets no name forge a header."""
    plain = re.sub(r"[^\w. -]", "_", filename, flags=re.ASCII)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(filename, safe='', errors='replace')}"


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"{what} of {size:,} bytes is past the limit of {limit:,}. Nothing was written; send less.")
