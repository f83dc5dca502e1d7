"""Reads `data_paths` in an agent's `template.yaml`: the files that are runtime data, and so stay out of git."""

import re
from dataclasses import dataclass

from agentkeep.rules.documents import Items, Node, Pairs, Scalar, Source, nearest, scalars_in
from agentkeep.rules.globs import MAX_GLOBS, alternatives, glob_problem
from agentkeep.rules.paths import shown

TEMPLATE_FILE = "template.yaml"
DATA_FOLDER = "data"

_KEY = "data_paths"
_NUMBER_OR_FLAG = re.compile(r"(?i)-?[0-9]+(\.[0-9]+)?|true|false")
_MENTION = re.compile(r"(?i)data[ _-]?path")


@dataclass(frozen=True)
class DataPaths:
    patterns: tuple[str, ...]  # relative to the workspace, as written
    warnings: tuple[str, ...]


def read_data_paths(source: bytes) -> DataPaths:
    """The declared patterns. Raises BadConfig with the line. A template that declares none is fine."""
    file = Source(TEMPLATE_FILE)
    text = file.decode(source)
    # The name is common, so the file may be another tool's, of any size, and not even YAML until it is rendered.
    if not _MENTION.search(text):
        return DataPaths((), ())
    root = file.parse(text, ours={_KEY})
    patterns = dict.fromkeys(_pattern(file, entry) for entry in _entries(file, root))
    return DataPaths(tuple(patterns), tuple(file.warnings))


def _entries(file: Source, root: Node) -> tuple[Node, ...]:
    declared = file.entry(root, _KEY) if isinstance(root, Pairs) else None
    if declared is None:
        for word in scalars_in(root, depth=3):
            if nearest(word.text, ["data-paths"], cutoff=0.9):
                file.warn(word.line, f"{shown(word.text)} has no effect here. Did you mean {_KEY}, at the top level?")
        return ()
    key, value = declared
    if isinstance(value, Scalar) and value.is_null:
        return ()
    if not isinstance(value, Items):
        raise file.error(key.line, f"{_KEY} must be a list. Put each pattern on its own line, as `- data/*.db`.")
    if len(value.items) > MAX_GLOBS:
        raise file.error(key.line, f"{_KEY} has more than {MAX_GLOBS} entries. Name folders, or use wildcards.")
    return value.items


def _pattern(file: Source, entry: Node) -> str:
    if not isinstance(entry, Scalar) or entry.is_null or _NUMBER_OR_FLAG.fullmatch(entry.text):
        raise file.error(entry.line, f"An entry of {_KEY} is not a pattern. Write it as `- data/*.db`.")
    if problem := glob_problem(entry.text):
        raise file.error(entry.line, f"The {_KEY} entry {problem}")
    if any(choice.removeprefix("./").partition("/")[0] != DATA_FOLDER for choice in alternatives(entry.text)):
        file.warn(
            entry.line,
            f"{shown(entry.text)} reaches outside {DATA_FOLDER}/. Those files stay out of git, and export omits "
            f"them too. Keep them under {DATA_FOLDER}/ to move them with the agent.",
        )
    return entry.text
