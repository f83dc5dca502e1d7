import json
from pathlib import Path
from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.output import warn
from agentkeep.rules.workflow import compile_workflow

app = typer.Typer()


@app.command("compile")
def compile_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A Markdown file with frontmatter, or a YAML file.")],
    profile: options.Profile = None,
    values: options.Values = None,
    as_json: options.Json = False,
) -> None:
    """Check a workflow file, and print its memories as JSON. No service is needed.

    Example: agentkeep compile triage.md --set inputs.team=docs
    """
    source = options.read_file(file)
    compiled = compile_workflow(
        source, filename=str(file), profile=profile or "standard", values=options.values(values)
    )
    warn(compiled.warnings)
    print(json.dumps(compiled.as_json(), indent=2))
