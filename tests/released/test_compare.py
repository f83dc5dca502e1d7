"""The comparison reports each kind of narrowing, and no addition. Surfaces are read from real declarations."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Annotated, Any, Literal

import pytest
import typer
from pydantic import Field, create_model

from agentkeep.api.routing import AGENT, OWNER, PUBLIC, VIEWER, Call, Route
from agentkeep.stores.records import Input, Value
from tests.released.compare import losses
from tests.released.surface import commands, http, python


def model(base=Value, **fields):
    return create_model("Named" + "".join(fields), __base__=base, **fields)


def route(roles=AGENT, body=None, answer=None, query=None, status=200):
    def function(call, body):
        """Do it."""

    def with_query(call, body, limit):
        """Do it."""

    hints = {"call": Call, "body": model(Input, **body or {}), "return": model(**answer or {"id": str})}
    if query:
        function, hints["limit"], with_query.__defaults__ = with_query, query[0], query[1:]
    function.__annotations__ = hints
    return http.routes([Route("POST", "/it", roles, function, status=status)])


def assert_narrows(wide, narrow, said):
    """The same change, made the other way, is an addition."""
    [line] = losses(wide, narrow)
    assert line.endswith(said)
    assert losses(narrow, wide) == []


def assert_breaks(old, new, said):
    assert [line for line in losses(old, new) if line.endswith(said)], losses(old, new)


@pytest.mark.parametrize(
    ("wide", "narrow", "said"),
    [
        ({"a": (str, "")}, {}, "body.a: is gone"),
        ({"a": (str, ""), "b": str}, {"a": str, "b": str}, "body.a: is now required"),
        ({"a": str | None}, {"a": str}, "no longer takes null"),
        ({"a": float}, {"a": int}, "no longer takes number"),
        ({"a": Any}, {"a": int}, "no longer takes any"),
        ({"a": Literal["x", "y"]}, {"a": Literal["x"]}, "lost the value y"),
        ({"a": str}, {"a": Literal["x"]}, "takes only ['x']"),
        ({"a": (int, Field(le=10))}, {"a": (int, Field(le=9))}, "maximum was 10, is 9"),
        ({"a": (int, Field(ge=0))}, {"a": (int, Field(ge=1))}, "minimum was 0, is 1"),
        ({"a": int}, {"a": (int, Field(ge=0))}, "minimum was None, is 0"),
        ({"a": str | None}, {"a": Annotated[str, Field(max_length=5)] | None}, "maxLength was None, is 5"),
        ({"a": str}, {"a": (str, Field(pattern="x"))}, "pattern was None, is x"),
        ({"a": list[int | str]}, {"a": list[int]}, "a[items]: no longer takes string"),
        ({"a": dict[str, model(b=(int, 0))]}, {"a": dict[str, model()]}, "a[values].b: is gone"),
        ({"a": model()}, {"a": model(Input)}, "closed was None, is True"),
    ],
)
def test_a_request_that_takes_less(wide, narrow, said):
    assert_narrows(route(body=wide), route(body=narrow), said)


@pytest.mark.parametrize(
    ("more", "less", "said"),
    [
        ({"a": str, "b": str}, {"a": str}, "gives.b: is gone"),
        ({"a": str}, {"a": (str, "")}, "gives.a: is now optional"),
        ({"a": str}, {"a": str | None}, "gives.a: may now be null"),
        ({"a": int}, {"a": float}, "gives.a: may now be number"),
        ({"a": int}, {"a": Any}, "gives.a: may now be any"),
        ({"a": Literal["x", "y"]}, {"a": Literal["x"]}, "lost the value y"),
        ({"a": list[model(b=int, c=int)] | None}, {"a": list[model(b=int)] | None}, "a[items].c: is gone"),
        ({"a": model(b=int, c=int) | model(d=int)}, {"a": model(b=int) | model(d=int)}, "a.c: is gone"),
    ],
)
def test_an_answer_that_gives_less(more, less, said):
    assert_narrows(route(answer=more), route(answer=less), said)


def test_a_stricter_role():
    assert_narrows(route(AGENT), route(OWNER), "roles: lost agent")
    assert_breaks(route(PUBLIC), route(VIEWER), "roles: lost no token")


def test_a_query_parameter_and_a_status():
    assert_narrows(route(query=(int, 5)), route(), "query limit: is gone")
    assert_breaks(route(), route(query=(int,)), "query limit: is new and required")
    assert_breaks(route(query=(int, 5)), route(query=(int, 6)), "default was 5, is 6")
    assert_breaks(route(), route(body={"a": str}), "body.a: is new and required")
    assert_breaks(route(), route(status=201), "200: is gone")


def test_the_name_of_a_schema_is_no_part_of_the_surface():
    assert route(answer={"a": create_model("One", b=int)}) == route(answer={"a": create_model("Other", b=int)})


def command(parameters):
    names = {"typer": typer, "Annotated": Annotated, "Literal": Literal}
    exec(f"def run({parameters}): pass", names)
    app = typer.Typer(add_completion=False)
    app.command()(names["run"])
    return commands.of_app(app)


@pytest.mark.parametrize(
    ("wide", "narrow", "said"),
    [
        ("force: bool = False", "force: Annotated[bool, typer.Option('--force')] = False", "--no-force: is gone"),
        ("a: Annotated[str, typer.Option('--a', '-a')]", "a: Annotated[str, typer.Option('--a')]", "-a: is gone"),
        ("a: str, b: Annotated[str, typer.Argument()] = ''", "renamed: str", "argument 2: is gone"),
        ("a: Annotated[str, typer.Argument()] = ''", "a: str", "argument 1: is now required"),
        ("a: Literal['x', 'y']", "a: Literal['x']", "lost the value y"),
        ("a: int = 1", "a: Annotated[int, typer.Option(min=1)] = 1", "minimum was None, is 1"),
        ("a: list[str] | None = None", "a: str | None = None", "repeats was True, is None"),
        ("a: Annotated[str, typer.Option(envvar='A')] = ''", "a: str = ''", "envvar was A, is None"),
    ],
)
def test_a_command_that_takes_less(wide, narrow, said):
    assert_narrows(command(wide), command(narrow), said)


def test_a_command_whose_default_changed_or_that_needs_more():
    assert_breaks(command("a: int = 1"), command("a: int = 2"), "default was 1, is 2")
    assert_breaks(command("a: int = 1"), command("b: Annotated[int, typer.Option()], a: int = 1"), "new and required")


@pytest.fixture
def described(tmp_path, monkeypatch):
    """The surface of `It` in a module `agentkeep.sample` with this source, which may import `agentkeep.moved`."""

    def describe(source, moved=""):
        for name, text in (("agentkeep.moved", moved), ("agentkeep.sample", source)):
            (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.py").write_text(text + "\n")
            module = ModuleType(name)
            vars(module).update(vars(sys.modules["typing"]) | {"__name__": name, "__file__": str(path)})
            vars(module).update(Sequence=Sequence, errors=sys.modules["agentkeep.errors"])
            monkeypatch.setitem(sys.modules, name, module)
            exec(text, vars(module))
        return python.describe(["agentkeep.sample.It"])

    return describe


@pytest.mark.parametrize(
    ("wide", "narrow", "said"),
    [
        ("It = 'a'", "", "agentkeep.sample.It: is gone"),
        ("def It(a, *, b=1): ...", "def It(a): ...", "takes.b: is gone"),
        ("def It(a, b): ...", "def It(a, *, b): ...", "positional: b moved"),
        ("def It(**more): ...", "def It(): ...", "closed was None, is True"),
        ("def It(a: Sequence[str]): ...", "def It(a: list[str]): ...", "no longer takes Sequence"),
        ("def It() -> str: ...", "def It() -> str | None: ...", "may now be null"),
        ("class It(TypedDict): a: int; b: int", "class It(TypedDict): a: int", "gives.b: is gone"),
        ("class It(TypedDict): a: int", "class It(TypedDict): a: NotRequired[int]", "gives.a: is now optional"),
        ("class It:\n def save(self): ...", "class It: ...", "save(): is gone"),
        ("class It:\n def __init__(s): s.a = s.b = 1", "class It:\n def __init__(s): s.a = s._b = 1", "lost b"),
    ],
)
def test_python_that_offers_less(described, wide, narrow, said):
    assert_narrows(described(wide), described(narrow), said)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def It(a, b=1): ...", "def It(a, c=1, b=1): ...", "positional: b moved"),
        ("def It(a): ...", "def It(a, *, b): ...", "takes.b: is new and required"),
        ("def It(a): ...", "def It(a, /): ...", "takes.a: is gone"),
        ("def It(a=1): ...", "def It(a=2): ...", "default was 1, is 2"),
        ("def It() -> int: ...", "async def It() -> int: ...", "may now be Awaitable"),
        ("class It(errors.Invalid): ...", "class It(errors.Invalid): code = 'a'", "code: was invalid_request, is a"),
        ("class It(errors.Invalid): ...", "class It(errors.Invalid): status = 409", "status: was 400, is 409"),
        ("class It(errors.Invalid): ...", "class It(errors.Invalid): exit_code = 1", "exit_code: was 2, is 1"),
        ("class It(errors.Frozen): ...", "class It(errors.Conflict): ...", "bases: lost agentkeep.errors.Frozen"),
    ],
)
def test_python_that_changed_its_meaning(described, old, new, said):
    assert_breaks(described(old), described(new), said)


def test_a_class_that_moved_and_was_renamed_is_kept_by_a_re_export(described):
    source = "class {0}:\n def copy(self) -> '{0}': ..."
    moved = described("from agentkeep.moved import Better as It", moved=source.format("Better"))

    assert moved == described(source.format("It"))
