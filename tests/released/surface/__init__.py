"""The surface of the package that is imported: all that users and their programs rely on, as plain data."""

import json

from tests.released.surface import commands, configuration, events, http, python, stored


def read(root, python_names=None):
    """`root` is the checkout. `python_names` are an earlier release's import paths; by default, all that are public."""
    surface = {
        "route": http.routes(),
        "tool": http.tools(),
        "command": commands.commands(),
        "exit code": commands.exit_codes(),
        "settings": configuration.settings(root),
        "workflow": configuration.workflow(),
        "template": configuration.template(root),
        "action": configuration.action(root),
        "event": events.events(),
        "python": python.describe(python_names or python.public_names()),
        "record": stored.records(),
        "work": stored.work(),
    }
    return json.loads(json.dumps(surface))
