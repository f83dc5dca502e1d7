"""What users write down: variables, workflow keys, the template's parameters and the action's inputs."""

import re
from bisect import bisect_left

from cfnlint.decode import cfn_yaml
from ruamel.yaml import YAML

from agentkeep.errors import BadConfig
from agentkeep.rules.memory_settings import KEYS
from agentkeep.rules.profiles import PROFILES
from agentkeep.rules.workflow import compile_workflow
from agentkeep.stores.settings import Settings
from tests.released.surface.shapes import field_name, of_schema, shape

_VARIABLE = r"(?:AGENTKEEP|GITHUB)_[A-Z_]*[A-Z]"
_CONSTRAINTS = {
    "Default": "default", "AllowedValues": "enum", "AllowedPattern": "pattern",
    "MinValue": "minimum", "MaxValue": "maximum", "MinLength": "minLength", "MaxLength": "maxLength",
}  # fmt: skip


def settings(root):
    """The service's settings, and the other variables that both the manual and the code name."""
    fields = {
        field_name(f"AGENTKEEP_{name.upper()}", Settings.model_fields[name].is_required()): of_schema(schema)
        for name, schema in Settings.model_json_schema()["properties"].items()
        if not Settings.model_fields[name].exclude
    }
    documented = _found(_VARIABLE, root.glob("docs/*.md"))
    used = _found(rf'(?<="){_VARIABLE}(?=")|{_VARIABLE}(?==)', root.glob("layers/core/agentkeep/**/*.py"))
    others = {name for name in documented & used if f"{name}?" not in fields}
    return {"takes": shape("object", fields=fields), "variables": sorted(others)}


def workflow():
    return {"keys": list(KEYS)} | {profile: _profile(profile) for profile in PROFILES}


def template(root):
    document = cfn_yaml.load(root / "template.yaml")
    fields = {
        field_name(name, "Default" not in each): shape(
            each["Type"].lower(), **{ours: each.get(theirs) for theirs, ours in _CONSTRAINTS.items()}
        )
        for name, each in document["Parameters"].items()
    }
    return {"takes": shape("object", fields=fields), "outputs": list(document["Outputs"])}


def action(root):
    fields = {
        field_name(name, each.get("required")): shape("string", default=each.get("default"))
        for name, each in YAML(typ="safe").load(root / "action.yml")["inputs"].items()
    }
    return {"takes": shape("object", fields=fields)}


def _found(pattern, paths):
    return {name for path in paths for name in re.findall(pattern, path.read_text())}


def _profile(profile):
    """What `repo-memory: true` means, and the largest value of each limit, found by trying."""

    def compiled(setting):
        text = f"---\ntools:\n  repo-memory: {setting}\n---\n"
        return compile_workflow(text.encode(), filename="triage.md", profile=profile).as_json()

    def is_refused(key, number):
        try:
            compiled(f"{{{key}: {number}}}")
        except BadConfig:
            return True
        return False

    limits = {
        f"{key}?": shape("integer", maximum=bisect_left(range(1, 1 << 40), True, key=lambda n, k=key: is_refused(k, n)))
        for key in KEYS
        if key.startswith("max-")
    }
    return {"defaults": compiled("true")["memories"][0], "takes": shape("object", fields=limits)}
