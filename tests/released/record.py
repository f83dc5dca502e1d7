"""Record a release's surface from its own code: `python -m tests.released.record COMMIT`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from tests.released.releases import RECORDED, ROOT, check_out

_HEADING = "# Written by `python -m tests.released.record`, and never changed. surface/shapes.py has the notation.\n"
_READ = """
import json, pathlib, sys, agentkeep
from tests.released import surface
print(json.dumps([agentkeep.__version__, surface.read(pathlib.Path(sys.argv[1]))]))
"""
_SHORT = 250  # characters of JSON


def record(revision, folder=RECORDED):
    commit = subprocess.check_output(["git", "rev-parse", f"{revision}^{{commit}}"], cwd=ROOT, text=True).strip()
    with TemporaryDirectory() as temporary:
        checkout = check_out(commit, Path(temporary).resolve())
        version, surface = json.loads(checkout.python("-c", _READ, checkout.folder, cwd=ROOT))
    target = folder / f"{version}.yaml"
    if target.exists():
        sys.exit(f"{version} is recorded already. Raise the version in a commit, and name that commit.")
    write(target, {"commit": commit, "surface": surface})
    return target


def write(target, release):
    yaml = YAML()
    yaml.width = 1000
    with target.open("w") as stream:
        stream.write(_HEADING)
        yaml.dump(_compact(release, {}), stream)


def _compact(value, seen):
    """What is short goes on one line. What is long and repeated is written once, and then named by a YAML alias."""
    if not isinstance(value, dict | list):
        return value
    text = json.dumps(value)
    if text in seen:
        return seen[text]
    if isinstance(value, dict):
        node = CommentedMap({name: _compact(each, seen) for name, each in value.items()})
    else:
        node = CommentedSeq(_compact(each, seen) for each in value)
    if len(text) < _SHORT or (isinstance(value, list) and isinstance(value[0], str)):
        node.fa.set_flow_style()
    else:
        seen[text] = node
    return node


if __name__ == "__main__":
    print(f"Wrote {record(sys.argv[1])}")
