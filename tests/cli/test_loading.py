import subprocess
import sys

import pytest
import typer

from agentkeep.cli.main import build

PROGRAM = """
import sys
from agentkeep.cli.main import build
build(sys.argv[1])
print(*(name for name, module in sys.modules.items() if name.startswith("agentkeep.cli.") and hasattr(module, "app")))
"""


def commands(app):
    return set(typer.main.get_command(app).commands)


@pytest.mark.parametrize("name", sorted(commands(build())))
def test_a_command_is_found_without_loading_the_others(name):
    assert name in commands(build(name)) <= {name, "login", "logout"}


def test_a_command_imports_no_other_commands_module():
    done = subprocess.run([sys.executable, "-c", PROGRAM, "token"], capture_output=True, text=True, check=True)

    assert done.stdout.split() == ["agentkeep.cli.token"]


@pytest.mark.parametrize("word", ["options", "--help", "../run", "missing"])
def test_a_word_that_is_no_command_gets_them_all(word):
    assert commands(build(word)) == commands(build())
