"""What a later surface has lost of an earlier one. Whatever was only added is no loss."""

from tests.released.surface.shapes import alternatives, fields_of

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RESTRICTIONS = ("pattern", "format", "multipleOf", "closed", "exists")
_ABILITIES = ("envvar", "repeats", "arguments")
_WIDER = {
    "integer": {"number"},
    "path": {"string"},
    "array": {"Sequence", "Iterable"},
    "Sequence": {"Iterable"},
    "Iterator": {"Iterable"},
    "object": {"Mapping"},
}


def losses(old, new):
    """A sentence for each thing that is gone or narrowed."""
    return list(_entry(old, new, ""))


def _entry(old, new, where):
    """`takes` and `gives` are shapes, and `positional` may grow at its end. Any other list may grow anywhere."""
    for name, was in old.items():
        here, now = f"{where} {name}".strip(), new.get(name)
        if name not in new:
            yield f"{here}: is gone"
        elif name in ("takes", "gives"):
            yield from (_taken if name == "takes" else _given)(was, now, here)
        elif name == "positional":
            yield from (f"{here}: {each} moved" for at, each in enumerate(was) if now[at : at + 1] != [each])
        elif isinstance(was, dict) and isinstance(now, dict):
            yield from _entry(was, now, here)
        elif isinstance(was, list) and isinstance(now, list):
            yield from (f"{here}: lost {each}" for each in was if each not in now)
        elif was != now:
            yield f"{here}: was {was}, is {now}"


def _taken(old, new, where):
    """Every value that was accepted still is, and leaving it out means the same."""
    for was in alternatives(old):
        fitting = [now for now in alternatives(new) if _within(was, now)]
        tries = [list(_taken_as(was, now, where)) for now in fitting]
        yield from min(tries, key=len, default=[f"{where}: no longer takes {was['type']}"])


def _same_default(was, now):
    """A default that is itself a record may gain fields."""
    if isinstance(was, dict) and isinstance(now, dict) and was:
        return all(name in now and _same_default(value, now[name]) for name, value in was.items())
    return was == now


def _taken_as(was, now, where):
    if "enum" in now:
        yield from _dropped(was, now, where) if "enum" in was else [f"{where}: takes only {now['enum']}"]
    for name in (*_LOWER, *_UPPER, *_RESTRICTIONS):
        if name in now and _is_tighter(name, was.get(name), now[name]):
            yield f"{where}: {name} was {was.get(name)}, is {now[name]}"
    for name in _ABILITIES:
        if name in was and was[name] != now.get(name):
            yield f"{where}: {name} was {was[name]}, is {now.get(name)}"
    if now["type"] != "any":
        yield from _taken_fields(fields_of(was), fields_of(now), where)
        for name, old, new in _parts(was, now):
            if not (name == "values" and was.get("closed")):
                yield from _taken(old, new, f"{where}[{name}]")


def _taken_fields(old, new, where):
    for name, was in old.items():
        if name not in new:
            yield f"{where}.{name}: is gone"
            continue
        if new[name].required and not was.required:
            yield f"{where}.{name}: is now required"
        elif not was.required and not _same_default(was.default, new[name].default):
            yield f"{where}.{name}: default was {was.default}, is {new[name].default}"
        yield from _taken(was.shape, new[name].shape, f"{where}.{name}")
    for name, now in new.items():
        if now.required and not old.keys() & {name, *now.spellings}:
            yield f"{where}.{name}: is new and required"


def _given(old, new, where):
    """Every value that is given now has all that a reader of the old ones relied on."""
    for now in alternatives(new):
        fitting = [was for was in alternatives(old) if _within(now, was)]
        tries = [list(_given_as(was, now, where)) for was in fitting]
        yield from min(tries, key=len, default=[f"{where}: may now be {now['type']}"])


def _given_as(was, now, where):
    if "enum" in was and "enum" in now:
        yield from _dropped(was, now, where)
    if "format" in was and was["format"] != now.get("format"):
        yield f"{where}: format was {was['format']}, is {now.get('format')}"
    new = fields_of(now)
    for name, field in fields_of(was).items():
        if name not in new:
            yield f"{where}.{name}: is gone"
            continue
        if field.required and not new[name].required:
            yield f"{where}.{name}: is now optional"
        yield from _given(field.shape, new[name].shape, f"{where}.{name}")
    for name, old, later in _parts(was, now):
        yield from _given(old, later, f"{where}[{name}]")


def _within(narrow, wide):
    """Whether one type is the other or a special case of it. A tuple's length is part of its type."""
    if wide["type"] == "any":
        return True
    same_length = "members" not in wide or len(wide["members"]) == len(narrow.get("members", ()))
    return same_length and wide["type"] in {narrow["type"], *_WIDER.get(narrow["type"], ())}


def _parts(was, now):
    for name in ("items", "values"):
        if name in was or name in now:
            yield name, was.get(name, "any"), now.get(name, "any")
    for at, pair in enumerate(zip(was.get("members", ()), now.get("members", ()), strict=False)):
        yield at, *pair


def _dropped(was, now, where):
    return [f"{where}: lost the value {each}" for each in was["enum"] if each not in now["enum"]]


def _is_tighter(name, was, now):
    if was is None:
        return True
    return now > was if name in _LOWER else now < was if name in _UPPER else now != was
