"""docs/limits.md says what the code does, and leaves no limit out."""

import pkgutil
import re
from decimal import Decimal
from pathlib import Path

import agentkeep

PAGE = Path(__file__).parents[2] / "docs/limits.md"
PACKAGE = Path(agentkeep.__file__).parent
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "MB": 10**6, "minute": 60, "hour": 3600, "day": 86_400}

# No user meets these: a limit on the page comes first, or they only shorten a message or divide up work.
INTERNAL = {
    "api.multipart": "MAX_FIELDS MAX_FIELD_HEADER_BYTES",
    "api.routes.saves": "MAX_LOCATED_PACKS",
    "client.doctor": "MAX_AGENTS",
    "client.mounts.shelf": "MAX_REASON_LENGTH",
    "client.transport": "MAX_INLINE_BYTES",
    "hosts.github": "MAX_DESCRIPTION_LENGTH",
    "hosts.smart_http": "MAX_REASON_CHARACTERS",
    "local.server": "MAX_UPLOAD_BYTES",
    "snapshots.blobs": "MAX_BLOB_BYTES MAX_PACK_BYTES MAX_PACK_BLOBS",
    "schedules.service": "MAX_RUNS_SEARCHED",
    "sessions.folding": "MAX_DIGEST_TOKENS MAX_AWAITED_CALLS",
    "sessions.summariser": "MAX_PROMPT_TOKENS MAX_ANSWER_TOKENS",
    "stores.checks": "MAX_KEY_BYTES MAX_TRANSACTION_BYTES MAX_MESSAGE_BYTES MAX_SECRET_BYTES",
    "stores.local.queue": "MAX_DELIVERIES",
    "stores.table": "MAX_WRITES MAX_ROW_BYTES",
}


def stated():
    """Each constant that the page names, with the figure beside it."""
    for figures, names in re.findall(r"^\|[^|]+\| (\d[^|]*) \| (`[^|]+`) \|$", PAGE.read_text(), re.MULTILINE):
        for figure, name in zip(figures.split("; "), names.split("; "), strict=True):
            number, _, unit = figure.replace(",", "").partition(" ")
            yield name.strip("`"), Decimal(number) * UNITS.get(unit.removesuffix("s"), 1)


def test_every_figure_is_the_value_of_its_constant():
    wrong = [(name, figure) for name, figure in stated() if pkgutil.resolve_name(f"agentkeep.{name}") != figure]
    assert wrong == []


def test_every_limit_is_on_the_page_or_known_to_be_internal():
    in_code = {
        ".".join([*path.relative_to(PACKAGE).with_suffix("").parts, name])
        for path in PACKAGE.rglob("*.py")
        for name in re.findall(r"^((?:MAX|LARGEST)_\w+) =", path.read_text(), re.MULTILINE)
    }
    internal = {f"{module}.{name}" for module, names in INTERNAL.items() for name in names.split()}
    assert in_code - dict(stated()).keys() == internal
