"""How rows and writes look in DynamoDB.

A row's data is one JSON string, because DynamoDB's own types would round floats and refuse some numbers and strings.
"""

import json
import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentkeep.stores.table import ABSENT, ANY, PRESENT, Add, Delete, Key, Put, Row, Write, due_shard

Item = Mapping[str, Any]
_SORT_MARK = "#"  # DynamoDB refuses an empty key
_FAR_SECONDS = 1e15

# An expired row stays in the table for days, so every condition has to look at its expiry.
_MISSING = "attribute_not_exists(pk)"
_EXPIRED = "expires_at <= :now"
_NOT_EXPIRED = "(attribute_not_exists(expires_at) OR expires_at > :now)"
_EXISTS = "attribute_exists(pk)"
_SAME_VERSION = "row_version = :expected"
_NOT_ADDED_YET = "attribute_not_exists(row_version) OR row_version <> :version"


def number(seconds: float) -> dict[str, str]:
    return {"N": repr(min(max(seconds, -_FAR_SECONDS), _FAR_SECONDS))}


def sort_value(sort: str) -> dict[str, str]:
    return {"S": _SORT_MARK + sort}


def key_attributes(key: Key) -> dict[str, Any]:
    return {"pk": {"S": key.partition}, "sk": sort_value(key.sort)}


def key_of(item: Item) -> Key:
    return Key(item["pk"]["S"], item["sk"]["S"].removeprefix(_SORT_MARK))


def time_of(item: Item, attribute: str) -> float:
    """Infinity if the item has no such time."""
    return float(item[attribute]["N"]) if attribute in item else math.inf


def to_row(item: Item) -> Row:
    data = json.loads(item["row_data"]["S"]) if "row_data" in item else {}
    if "added" in item:
        data = {"value": data.get("value", 0) + int(item["added"]["N"])}
    return Row(key_of(item), data, item["row_version"]["S"])


@dataclass(frozen=True)
class Action:
    """One write, as both a transaction and the single-item calls take it. `version` is what it leaves on the row."""

    key: Key
    kind: str
    request: dict[str, Any]
    version: str | None = None


def to_action(write: Write, encoded: Mapping[Key, str], now: float) -> Action:
    target = {"Key": key_attributes(write.key)}
    if isinstance(write, Add):
        version = secrets.token_hex(8)
        update = {"UpdateExpression": "SET row_version = :version ADD added :amount"}
        once = _condition(_NOT_ADDED_YET, {":amount": {"N": str(write.amount)}, ":version": {"S": version}})
        return Action(write.key, "Update", target | update | once, version)
    expected = _expectation(write.expect, now)
    if isinstance(write, Put):
        return Action(write.key, "Put", {"Item": _item(write, encoded[write.key])} | expected, write.version)
    return Action(write.key, "Delete" if isinstance(write, Delete) else "ConditionCheck", target | expected)


def _item(put: Put, data: str) -> dict[str, Any]:
    item = key_attributes(put.key) | {"row_data": {"S": data}, "row_version": {"S": put.version}}
    if put.expires_at is not None:
        whole_seconds = math.ceil(min(put.expires_at, _FAR_SECONDS))
        item |= {"expires_at": number(put.expires_at), "purge_at": number(whole_seconds)}
    if put.due_at is not None:
        item |= {"due_shard": number(due_shard(put.key)), "due_at": number(put.due_at)}
    return item


def _expectation(expect: str, now: float) -> dict[str, Any]:
    if expect == ANY:
        return {}
    if expect == ABSENT:
        return _condition(f"{_MISSING} OR {_EXPIRED}", {":now": number(now)})
    if expect == PRESENT:
        return _condition(f"{_EXISTS} AND {_NOT_EXPIRED}", {":now": number(now)})
    return _condition(f"{_SAME_VERSION} AND {_NOT_EXPIRED}", {":now": number(now), ":expected": {"S": expect}})


def _condition(expression: str, values: Item) -> dict[str, Any]:
    return {
        "ConditionExpression": expression,
        "ExpressionAttributeValues": values,
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    }
