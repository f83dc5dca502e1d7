"""Runs action.yml's steps as a GitHub Actions runner does."""

import re
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
ACTION = YAML(typ="safe").load(ROOT / "action.yml")


def run_action(folder, environ, inputs, github=None):
    """The result of the last step that ran. `folder` is both the checkout and the runner's temporary folder."""
    context = {f"github.{name}": value for name, value in ({"repository": "", "token": ""} | (github or {})).items()}

    def evaluated(text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], text)

    assert inputs.keys() <= ACTION["inputs"].keys()
    for name, declared in ACTION["inputs"].items():
        context[f"inputs.{name}"] = str(inputs.get(name, evaluated(declared.get("default", ""))))
    runner = {"CI": "true", "RUNNER_TEMP": str(folder), "GITHUB_ACTION_PATH": str(ROOT)}
    for step in ACTION["runs"]["steps"]:
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", evaluated(step["run"])],
            cwd=folder / evaluated(step.get("working-directory", ".")),
            env=environ | runner | {name: evaluated(value) for name, value in step["env"].items()},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            break
    return done
