"""The requests that reach AWS, as moto gets them, and the units that each would be billed."""

import json
import math
from collections import Counter
from dataclasses import dataclass

READ_UNIT_BYTES, WRITE_UNIT_BYTES = 4096, 1024
_SERVICES = {"DynamoDB_20120810": "DynamoDB", "AmazonSQS": "SQS", "AmazonSSM": "SSM", "AWSEvents": "Events"}
_LAMBDAS_OWN = ("ReceiveMessage", "ChangeMessageVisibility")
_WRITES = {"PutItem": "Put", "UpdateItem": "Update", "DeleteItem": "Delete"}


@dataclass(frozen=True)
class Call:
    what: str
    usage: Counter

    def __str__(self):
        return f"{self.what}  {dict(self.usage)}"


class Meter:
    """A listener for `backends.listening_to_moto`. It must hear every write, since an item's size decides its price."""

    def __init__(self):
        self.calls = []
        self._items = {}

    def note(self, what, usage):
        self.calls.append(Call(what, Counter(usage)))

    def usage(self):
        total = Counter()
        for call in self.calls:
            total.update(call.usage)
        return total

    def __call__(self, environ, request, answer):
        target, _, action = environ.get("HTTP_X_AMZ_TARGET", "").partition(".")
        match _SERVICES[target] if target else "S3":
            case "S3":
                self._s3(environ["REQUEST_METHOD"], environ["PATH_INFO"], environ["QUERY_STRING"])
            case "DynamoDB":
                self._dynamodb(action, json.loads(request), json.loads(answer))
            case "SQS" if action == "DeleteMessage":
                queue = json.loads(request)["QueueUrl"].rpartition("-")[2].removesuffix(".fifo")
                self.note(f"The {queue} received a message, and deletes it", {"SQS": 2, "Jobs": 1, queue: 1})
            case service if action not in _LAMBDAS_OWN:
                self.note(action, {service: 1})

    def _s3(self, method, path, query):
        """A listing is billed as a write. Deleting is free."""
        if "delete" in query or method == "DELETE":
            billed = {}
        elif "list-type" in query or method in ("PUT", "POST"):
            billed = {"S3 writes": 1}
        else:
            billed = {"S3 reads": 1}
        self.note(f"{method} {path}", {"S3": 1, **billed})

    def _dynamodb(self, action, request, answer):
        if action == "Query":
            size, weight = sum(map(_size, answer["Items"])), 1 if request.get("ConsistentRead") else 0.5
            rows = [text for value in request["ExpressionAttributeValues"].values() for text in value.values()]
            billed = {"Read units": _units(size, READ_UNIT_BYTES) * weight}
        elif action in ("GetItem", "BatchGetItem"):
            keys = [key for each in request.get("RequestItems", {}).values() for key in each["Keys"]]
            rows = [_row(key) for key in keys or [request["Key"]]]
            billed = {"Read units": sum(_units(_size(self._items.get(row, {})), READ_UNIT_BYTES) for row in rows)}
        else:
            transacted = action == "TransactWriteItems"
            entries = request["TransactItems"] if transacted else [{_WRITES[action]: request}]
            writes = [write for entry in entries for write in entry.items()]
            rows = [_row(terms.get("Item") or terms["Key"]) for _, terms in writes]
            landed = "__type" not in answer
            billed = {"Write units": sum(self._write(*write, transacted, landed) for write in writes)}
        self.note(f"{action} {', '.join(rows)}", {"DynamoDB": 1, **billed})

    def _write(self, kind, terms, transacted, landed):
        """The larger of the old item and the new counts, twice in a transaction, even if it is only checked.

        The index of what is due takes a unit for an entry that goes, and one for an entry that comes.
        """
        row = _row(terms.get("Item") or terms["Key"])
        old = self._items.get(row, {})
        new = {"Put": terms.get("Item"), "Delete": {}}.get(kind, old) if landed else old
        self._items[row] = new
        indexed = sum("due_at" in item for item in (old, new)) if old.get("due_at") != new.get("due_at") else 0
        return _units(max(_size(old), _size(new)), WRITE_UNIT_BYTES) * (1 + transacted) + indexed


def _row(item):
    return item["pk"]["S"] + item["sk"]["S"]


def _size(item):
    """Names and values in UTF-8. A number is taken as its digits, which is a little too much."""
    return sum(len(name) + len(text.encode()) for name, value in item.items() for text in value.values())


def _units(size, unit):
    return max(math.ceil(size / unit), 1)
