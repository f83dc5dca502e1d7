"""Which of a workspace's files belong in git, and in what form, as its rule files say."""

from collections.abc import Callable

from agentkeep.errors import BadConfig
from agentkeep.rules.attributes import GITATTRIBUTES, Attributes
from agentkeep.rules.ignores import LONE_CR, IgnoreRules
from agentkeep.rules.managed_ignores import never_committed, opens_folders, with_managed_block
from agentkeep.rules.template import TEMPLATE_FILE, read_data_paths
from agentkeep.snapshots.entries import join
from agentkeep.snapshots.tree import Tree
from agentkeep.sync.differences import masked

GITIGNORE = ".gitignore"
MAX_RULE_FILE_BYTES = 16 * 2**20

Read = Callable[[str], bytes | None]


class Scope:
    """A workspace's attributes and ignore rules, with the managed block even if `.gitignore` lacks it.

    Bad ones raise `BadConfig`.
    """

    def __init__(self, read: Read) -> None:
        self._read = read
        declared = read_data_paths(read(TEMPLATE_FILE) or b"")
        self.data_paths, self.warnings = declared.patterns, list(declared.warnings)
        self._rules = IgnoreRules(self._ignore_file, cr_ends_lines=False)
        self.attributes = Attributes(read, lambda warning: self.warnings.append(masked(warning)))

    def ignores(self, path: str, *, folder: bool = False) -> bool:
        """Whether git ignores a path. The top `.gitignore` never is: it is how the block reaches the repository."""
        if ".git" in path.split("/"):
            return True
        return path != GITIGNORE and self._rules.ignores(path, folder)

    def forbids(self, path: str) -> str | None:
        """Why this file is never committed, whatever the ignore files say; None if it may be."""
        return never_committed(path, self.data_paths)

    def names(self, folder: str) -> bool:
        """Whether a `!` rule asks for this folder by name."""
        return self._rules.names(folder)

    def opens_folders(self) -> bool:
        """Whether a `!` rule reaches into a folder that the managed block ignores."""
        return opens_folders(self._read(GITIGNORE))

    def _ignore_file(self, folder: str) -> bytes | None:
        content = self._read(path := join(folder, GITIGNORE))
        if content and LONE_CR.search(content):
            advice = "which git reads as one line, so those rules do nothing. Save it with LF or CRLF."
            self.warnings.append(masked(f"{path} has lines that end in CR alone, {advice}"))
        return content if folder else with_managed_block(content, self.data_paths)


def governed_by(path: str) -> str | None:
    """The folder whose rules this file sets, if it sets any. The top folder is ""."""
    folder, _, name = path.rpartition("/")
    return folder if name in (GITIGNORE, GITATTRIBUTES) or path == TEMPLATE_FILE else None


def rule_reader(tree: Tree) -> Read:
    """A reader of the rule files in a snapshot. As in git, a link is not followed."""

    def read(path: str) -> bytes | None:
        entry = tree.lookup(path)
        if entry is None or entry.kind != "file":
            return None
        if entry.size > MAX_RULE_FILE_BYTES:
            raise BadConfig(f"{masked(path)} is over {MAX_RULE_FILE_BYTES:,} bytes, too large for rules. Shorten it.")
        return tree.read(entry)

    return read
