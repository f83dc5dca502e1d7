"""The Python names under "The public interface" in docs/contributing.md, each known by its import path."""

import ast
import dataclasses
import dis
import inspect
import pkgutil
import sys
import types
import typing
from collections import abc
from functools import cache, cached_property
from typing import Any, Literal, get_args, get_origin

from agentkeep import errors
from tests.released.surface.shapes import JSON_TYPES, either, field_name, shape, with_default

_ROOTS = """
    connect __version__ client.client.Client client.admin.Tokens client.admin.Credentials client.git.Git
    client.sessions.Sessions client.sessions.Chat integrations.anthropic.AgentkeepMemoryTool
    integrations.anthropic.AsyncAgentkeepMemoryTool integrations.claude_agent_sdk.AgentkeepSessionStore
    integrations.langgraph.AgentkeepStore integrations.openai_agents.AgentkeepSession
"""  # the rest is reached through annotations
_SPECIAL_METHODS = ("__enter__", "__exit__", "__getitem__", "__iter__", "__contains__", "__len__")
_INTERNAL_ATTRIBUTES = ("transport",)
_PLAIN = (bool, int, float, str, tuple, list)


def public_names():
    """Each root, each error, and every class of ours that their signatures mention."""
    names = [f"agentkeep.{name}" for name in _ROOTS.split()]
    names += [_path_of(each) for each in vars(errors).values() if _is_ours(each)]
    for name in names:  # which grows meanwhile
        describer = _Describer({})
        describer.describe(pkgutil.resolve_name(name))
        names += [path for path in dict.fromkeys(map(_path_of, describer.met)) if path not in names]
    return sorted(names)


def describe(names):
    """What each import path leads to, wherever that is defined now. A path that leads nowhere is left out."""
    found = {}
    for name in names:
        try:
            found[name] = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            continue
    describer = _Describer({value: name for name, value in found.items()})
    return {name: describer.describe(value) for name, value in found.items()}


class _Describer:
    """Calls a class by its path in `paths`, so that one which moved and is re-exported stays the same type."""

    def __init__(self, paths):
        self._paths = paths
        self.met = []

    def describe(self, value):
        if typing.is_typeddict(value):
            return {"gives": self._shape(value)}
        if inspect.isclass(value):
            return self._class(value)
        return self._function(value) if callable(value) else {"gives": JSON_TYPES[type(value)]}

    def _class(self, kind):
        ours = [each for each in reversed(kind.__mro__) if _is_ours(each)]
        members = {name: member for each in ours for name, member in vars(each).items()}
        described = {
            "bases": [self._name(base) for each in ours for base in each.__bases__ if base is not object],
            "attributes": sorted(_attributes(ours, members)),
        }
        if issubclass(kind, errors.AgentkeepError):
            described |= {"code": kind.code, "status": kind.status, "exit_code": kind.exit_code}
        if dataclasses.is_dataclass(kind):
            hints = _hints(kind)
            described["gives"] = shape("object", fields={name: self._shape(hint) for name, hint in hints.items()})
        is_made_by_users = not self._paths.get(kind, _path_of(kind)).startswith("agentkeep.client.")
        for name, member in members.items():
            if name.startswith("_") and name not in (*_SPECIAL_METHODS, *["__init__"] * is_made_by_users):
                continue
            if isinstance(member, property | cached_property):
                self._shape(_hints(getattr(member, "fget", None) or member.func).get("return", Any))
            elif inspect.isroutine(member):
                described[f"{name}()"] = self._function(getattr(member, "__func__", member))
        return {name: fact for name, fact in described.items() if fact != []}

    def _function(self, function):
        hints, positional, fields, more = _hints(inspect.unwrap(function)), [], {}, None
        for each in inspect.signature(function).parameters.values():
            taken = self._shape(hints.get(each.name, Any))
            if each.kind is each.VAR_KEYWORD:
                more = taken
            elif each.kind is each.VAR_POSITIONAL:
                fields["*?"] = taken
            elif each.name not in ("self", "cls"):
                name = f"{each.name}/" if each.kind is each.POSITIONAL_ONLY else each.name
                default = each.default if isinstance(each.default, _PLAIN) else None
                fields[field_name(name, each.default is each.empty)] = with_default(taken, default)
                positional += [name] * (each.kind is not each.KEYWORD_ONLY)
        gives = self._shape(hints.get("return", Any))
        return {
            **({"positional": positional} if positional else {}),
            "takes": shape("object", closed=more is None or None, fields=fields, values=more),
            "gives": shape("Awaitable", items=gives) if inspect.iscoroutinefunction(function) else gives,
        }

    def _shape(self, hint):
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in (typing.Union, types.UnionType):
            return either(map(self._shape, arguments))
        if origin is Literal:
            return shape(JSON_TYPES[type(arguments[0])], enum=list(arguments))
        if typing.is_typeddict(hint) and _is_ours(hint):
            self.met.append(hint)
            hints = _hints(hint).items()
            fields = {field_name(name, name in hint.__required_keys__): self._shape(each) for name, each in hints}
            return shape("object", fields=fields)
        if origin is abc.Callable:
            return shape("Callable", arguments=len(arguments[0]) if isinstance(arguments[0], list) else None)
        if origin in (dict, abc.Mapping):
            return shape("object" if origin is dict else "Mapping", values=self._shape(arguments[1]))
        if origin is tuple and ... not in arguments:
            return shape("tuple", members=[self._shape(each) for each in arguments])
        if _is_ours(origin):
            self.met.append(origin)
        return shape(self._name(origin), items=self._shape(arguments[0]) if arguments else None)

    def _name(self, kind):
        if _is_ours(kind):
            return self._paths.get(kind, _path_of(kind))
        return (JSON_TYPES | {None: "null", list: "array", Any: "any", object: "any"}).get(kind) or kind.__name__


def _attributes(classes, members):
    """Properties, and what a constructor sets."""
    names = {name for name, member in members.items() if isinstance(member, property | cached_property)}
    for constructor in filter(None, (vars(each).get("__init__") for each in classes)):
        names |= {each.argval for each in dis.get_instructions(constructor) if each.opname == "STORE_ATTR"}
    if dataclasses.is_dataclass(classes[-1]):
        names -= {each.name for each in dataclasses.fields(classes[-1])}
    return {name for name in names if not name.startswith("_") and name not in _INTERNAL_ATTRIBUTES}


def _hints(annotated):
    return typing.get_type_hints(annotated, localns=_names_for_type_checkers(sys.modules[annotated.__module__]))


@cache
def _names_for_type_checkers(module):
    """A module's names, with those that it imports only `if TYPE_CHECKING`."""
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            exec(ast.unparse(node.body), names)
    return names


def _is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("agentkeep.")


def _path_of(kind):
    """The shortest import path: that of a package which re-exports the class, or else of its own module."""
    module = kind.__module__
    while getattr(sys.modules.get(package := module.rpartition(".")[0]), kind.__name__, None) is kind:
        module = package
    return f"{module}.{kind.__qualname__}"
