"""Commands, with their flags and arguments, and the exit codes."""

from pathlib import Path

import typer

from agentkeep import errors
from agentkeep.cli.main import build
from tests.released.surface.shapes import field_name, shape

_TYPES = {"str": "string", "choice": "string", "int": "integer", "float": "number"}


def commands():
    return of_app(build())


def of_app(app):
    return dict(_commands(typer.main.get_command(app), "agentkeep"))


def exit_codes():
    return {name: code for name, code in vars(errors).items() if name.startswith("EXIT_")}


def _commands(command, path):
    """An argument is known by its place, since nobody types its name."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    fields = {}
    for each in command.params:
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        fields |= {field_name(name, each.required): _parameter(each, names) for name in names}
    children = getattr(command, "commands", {})
    runs = not children or command.invoke_without_command
    yield path, {"takes": shape("object", fields=fields)} | ({"runs alone": True} if children and runs else {})
    for name, child in children.items():
        yield from _commands(child, f"{path} {name}")


def _parameter(parameter, names):
    facts, kind = vars(parameter.type), parameter.type.name.removesuffix(" range")
    is_flag = getattr(parameter, "is_flag", False)
    return shape(
        "flag" if is_flag else _TYPES.get(kind, kind),
        enum=list(facts.get("choices", ())),
        **{"exclusiveMinimum" if facts.get("min_open") else "minimum": facts.get("min")},
        **{"exclusiveMaximum" if facts.get("max_open") else "maximum": facts.get("max")},
        exists=facts.get("exists") or None,
        default=_default(parameter),
        envvar=parameter.envvar,
        repeats=parameter.multiple or parameter.nargs == -1 or None,
        spellings=names if parameter.required and len(names) > 1 else None,
    )


def _default(parameter):
    """A flag is off unless this says otherwise. One with a `--no-` form may have a third state."""
    if parameter.default is None and parameter.secondary_opts:
        return "unset"
    if isinstance(parameter.default, Path):
        return str(parameter.default)
    return None if parameter.default is False else parameter.default
