"""The keys of one `repo-memory` entry, each checked and converted."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from agentkeep.rules.config import Access, MergeRule
from agentkeep.rules.documents import Items, Node, Pairs, Scalar, Source, nearest
from agentkeep.rules.globs import MAX_GLOBS, glob_problem
from agentkeep.rules.paths import branch_problem, shown
from agentkeep.rules.profiles import PROFILES, Profile

LARGEST_FILE_LIMIT = 100 * 1024 * 1024  # GitHub refuses larger files
LARGEST_COUNT_LIMIT = 100_000
MAX_TEXT_LENGTH = 4096

_EXPRESSION = re.compile(r"\$\{\{(.*?)(\}\}|\Z)", re.DOTALL)
_WORD = re.compile(r"(?:\{[^{}\s]*+\}|[^\s,])++")
_SIZE_WITH_UNIT = re.compile(r"(?i)([0-9]{1,6}) ?([km])i?b?")
_UNSUPPORTED = {
    "validation": "agentkeep runs no validation scripts or schemas; run yours in the agent's command",
    "ledger": "append to a .jsonl file instead, whose rows are all kept in a merge",
    **dict.fromkeys(("github-app", "github-app-read", "github-app-write"), "use `agentkeep credential` instead"),
}


@dataclass(frozen=True)
class SettingsReader:
    source: Source
    profile: Profile
    values: Mapping[str, str]  # for ${{ }}, by the expression's text

    def read(self, entry: Pairs) -> dict[str, Any]:
        """The entry's settings, by frontmatter key."""
        settings = {}
        for key, value in entry.pairs:
            if key.text in self.profile.obsolete_keys:
                self.source.warn(key.line, f"{key.text} is obsolete and has no effect. Remove it.")
            elif key.text in KEYS:
                self.source.entry(entry, key.text)
                # The parser puts a missing value wherever the next one starts.
                located = Scalar(key.line, 1, "", True) if isinstance(value, Scalar) and value.is_null else value
                settings[key.text] = KEYS[key.text](self, key.text, located)
            else:
                raise self.source.error(key.line, _unknown_key(key.text))
        return settings

    def text(self, key: str, node: Node) -> str:
        """A single value, with its expressions filled in. They are filled after parsing, so they cannot add keys."""
        if not isinstance(node, Scalar):
            found = "a list" if isinstance(node, Items) else "a mapping"
            raise self.source.error(node.line, f"{key} takes a single value here, not {found}. Quote it if it is text.")
        text = "" if node.is_null else node.text
        if len(text) <= MAX_TEXT_LENGTH:
            text = _EXPRESSION.sub(lambda expression: self._value_of(expression, node.line), text).strip()
        if len(text) > MAX_TEXT_LENGTH:
            raise self.source.error(node.line, f"{key} is longer than {MAX_TEXT_LENGTH:,} characters. Shorten it.")
        if re.search(r"[\ufffd\ud800-\udfff]", text):
            raise self.source.error(node.line, f"{key} holds text that is not UTF-8. Save the file as UTF-8.")
        return text

    def flag(self, key: str, node: Node) -> bool:
        text = self.text(key, node)
        if text.lower() not in ("true", "false"):
            raise self.source.error(node.line, f"{key} is {_described(text)}. Write true or false.")
        return text.lower() == "true"

    def merge_rule(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if text.lower() not in get_args(MergeRule):
            fix = "Write keep-both to keep what each run adds, or ours to let the later save win wherever edits touch."
            raise self.source.error(node.line, f"{key} is {_described(text)}. {fix}")
        return text.lower()

    def access(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if text.lower() not in get_args(Access):
            fix = "Write read for a memory that this agent may not change, or write."
            raise self.source.error(node.line, f"{key} is {_described(text)}. {fix}")
        return text.lower()

    def identifier(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", text):
            fix = "Use up to 64 letters, digits, hyphens, underscores or dots, and start with a letter or digit."
            raise self.source.error(node.line, f"{key} is {_described(text)}. It names a folder. {fix}")
        return text

    def branch(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if problem := branch_problem(text):
            raise self.source.error(node.line, f"{problem} Set {key} to a name such as memory/notes.")
        return text

    def prefix(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if not re.fullmatch(r"[A-Za-z0-9_-]{4,32}", text):
            fix = "Use 4 to 32 letters, digits, hyphens or underscores."
            raise self.source.error(node.line, f"{key} is {_described(text)}. {fix}")
        if text.lower() == "copilot":
            raise self.source.error(node.line, f"{key} cannot be copilot, which GitHub reserves. Choose another.")
        return text

    def repository(self, key: str, node: Node) -> str:
        text = self.text(key, node)
        if re.match(r"(?i)https?://[^/]*@", text):
            raise self.source.error(node.line, f"{key} holds a credential. Store that with `agentkeep credential`.")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+|[a-z+]+://\S+|\.{0,2}/[^\x00-\x1f]+", text):
            raise self.source.error(node.line, f"{key} is {_described(text)}. Write owner/name, or an https URL.")
        return text

    def globs(self, key: str, node: Node) -> tuple[str, ...]:
        words = self._words(key, node)
        if not words and isinstance(node, Scalar):
            raise self.source.error(node.line, f"{key} is empty. List patterns, or remove it to allow every file.")
        for line, glob in words:
            if problem := glob_problem(glob):
                raise self.source.error(line, f"{key} {problem}")
        return tuple(dict.fromkeys(glob for _, glob in words))

    def extensions(self, key: str, node: Node) -> tuple[str, ...]:
        extensions = []
        for line, word in self._words(key, node):
            match = re.fullmatch(r"(?:\*?\.)?([\w+-]+(?:\.[\w+-]+)*)", word)
            if match is None:
                raise self.source.error(line, f"An item of {key} is {_described(word)}. Write an ending such as .json.")
            extensions.append(f".{match[1].lower()}")
        return tuple(dict.fromkeys(extensions))

    def number(self, key: str, node: Node, largest: Callable[[Profile], int]) -> int:
        text = self.text(key, node)
        number = int(text) if re.fullmatch(r"\+?[0-9](?:_?[0-9]){0,17}", text) else 0
        if 1 <= number <= largest(self.profile):
            return number
        fix = f"Write a whole number from 1 to {largest(self.profile):,}, in digits only."
        if (size := _SIZE_WITH_UNIT.fullmatch(text)) and key.endswith("size"):
            fix += f" {text} is {int(size[1]) * (1024 if size[2] in 'kK' else 1024**2)}."
        for other in PROFILES.values():
            if 1 <= number <= largest(other):
                fix += f" The profile {other.name} allows up to {largest(other):,}."
        raise self.source.error(node.line, f"{key} is {_described(text)}. {fix}")

    def _words(self, key: str, node: Node) -> list[tuple[int, str]]:
        """A list's items with their lines. One string stands for a list: in JSON, or split at spaces and commas."""
        if isinstance(node, Items):
            words = [(item.line, self.text(key, item)) for item in node.items[: MAX_GLOBS + 1]]
        else:
            text = self.text(key, node)
            words = [(node.line, word) for word in self._split(key, text, node.line)]
        if len(words) > MAX_GLOBS:
            raise self.source.error(node.line, f"{key} has more than {MAX_GLOBS} items. Use fewer.")
        return words

    def _split(self, key: str, text: str, line: int) -> list[str]:
        if not re.match(r"""\[\s*["'\]]""", text):
            return _WORD.findall(text)
        try:
            return [str(item) for item in json.loads(text)]
        except (ValueError, RecursionError):
            raise self.source.error(line, f'{key} is {shown(text)}. Write a JSON list, such as ["a", "b"].') from None

    def _value_of(self, expression: re.Match[str], line: int) -> str:
        name = expression[1].strip()
        if not expression[2]:
            raise self.source.error(line, "A ${{ is not closed. End the expression with }}.")
        if name not in self.values:
            option = f"{name}=VALUE" if re.fullmatch(r"[\w.-]+", name) else f'"{name}=VALUE"'
            raise self.source.error(line, f"${{{{ {name} }}}} has no value. Pass --set {option}, or write the value.")
        return self.values[name]


KEYS: dict[str, Callable[[SettingsReader, str, Node], object]] = {
    "id": SettingsReader.identifier,
    "branch-name": SettingsReader.branch,
    "branch-prefix": SettingsReader.prefix,
    "description": SettingsReader.text,
    "file-glob": SettingsReader.globs,
    "allowed-extensions": SettingsReader.extensions,
    "target-repo": SettingsReader.repository,
    "create-orphan": SettingsReader.flag,
    "max-file-size": partial(SettingsReader.number, largest=lambda profile: LARGEST_FILE_LIMIT),
    "max-file-count": partial(SettingsReader.number, largest=lambda profile: LARGEST_COUNT_LIMIT),
    "max-patch-size": partial(SettingsReader.number, largest=lambda profile: profile.largest_patch_limit),
    "format-json": SettingsReader.flag,
    "wiki": SettingsReader.flag,
    "merge": SettingsReader.merge_rule,
    "access": SettingsReader.access,
    "shared": SettingsReader.flag,
}


def _unknown_key(key: str) -> str:
    if key in _UNSUPPORTED:
        return f"{key} is not supported in repo-memory. Remove it: {_UNSUPPORTED[key]}."
    for profile in PROFILES.values():
        if key in profile.obsolete_keys:
            return f"{key} is obsolete. Remove it, or use the profile {profile.name}, which ignores it."
    meant = nearest(key, KEYS)
    fix = f"Did you mean {meant}?" if meant else f"Remove it, or use one of: {', '.join(KEYS)}."
    return f"repo-memory has no key {shown(key)}. {fix}"


def _described(text: str) -> str:
    return shown(text) if text else "empty"
