"""What a change would make of a memory, and which rules that would break. Nothing here is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from agentkeep.errors import RulesBroken, Violation
from agentkeep.git import trees
from agentkeep.git.diff.patch import diff_size
from agentkeep.git.editing import edit_tree
from agentkeep.git.merge.tree import merge_trees, saver_wins
from agentkeep.memory import contents, screening
from agentkeep.memory.files import Contents
from agentkeep.memory.memory import Memory
from agentkeep.mirror.clone import Clone
from agentkeep.rules import limits, threats
from agentkeep.rules.formatting import format_json
from agentkeep.rules.limits import FileChange, Skipped
from agentkeep.rules.paths import path_problem
from agentkeep.stores.backend import Backend

_MESSAGE = "the commit message"


@dataclass(frozen=True)
class Admitted:
    """A change after the checks that need no head. `sent` is as the caller has it, `files` as it would be stored."""

    base: str | None
    sent: Contents
    files: Contents
    skipped: list[Skipped]
    violations: list[Violation]


@dataclass(frozen=True)
class Proposal:
    """`tree` is the branch's new root; `folder` and `callers_folder` are the memory within it, and the caller's."""

    tree: str
    folder: str
    callers_folder: str
    changes: list[FileChange]
    overridden: list[str]
    patch_size: int


def admit(backend: Backend, memory: Memory, clone: Clone, base: str | None, sent: Contents, message: str) -> Admitted:
    """Sort out unsafe paths, files that the globs do not allow, and what the guardrail objects to."""
    unsafe = {path: problem for path in sent if (problem := path_problem(path))}
    folder = memory.folder(clone, base)
    before = {path: contents.content_at(clone, folder, path) for path in sent if path not in unsafe}
    changed = {path: sent[path] for path, old in before.items() if sent[path] != old}
    admission = limits.admit(memory.config, [path for path, content in changed.items() if content is not None])
    for skipped in admission.skipped:
        del changed[skipped.path]
    files = {path: _formatted(memory, path, content) for path, content in changed.items()}
    said = [FileChange(_MESSAGE, None, message.encode())]
    written = [FileChange(path, before[path], content) for path, content in files.items()]
    violations = [
        *(Violation("path", path[:1000], problem) for path, problem in unsafe.items()),
        *admission.violations,
        *_flat(screening.known_threats(backend, memory.agent, said).values()),
        *_flat(screening.guardrail_objections(backend, memory.agent, written).values()),
    ]
    return Admitted(base, changed, files, admission.skipped, violations)


def propose(
    backend: Backend, memory: Memory, clone: Clone, head: str | None, admitted: Admitted, *, limit_patch: bool = True
) -> Proposal:
    """Merge the change from its base onto `head`. If the result breaks any rule, raise `RulesBroken` with them all."""
    base, theirs = memory.folder(clone, admitted.base), memory.folder(clone, head)
    ours = edit_tree(clone, base, admitted.files)
    merge = merge_trees(clone, base, ours, theirs, saver_wins("ours"))
    entries = list(trees.diff(clone, theirs, merge.tree))
    changes = contents.file_changes(clone, entries)
    size = limits.patch_size(memory.config, changes, partial(diff_size, prefix=memory.config.path_in_branch))
    counts = {"count_before": trees.count_files(clone, theirs), "count_after": trees.count_files(clone, merge.tree)}
    if violations := [
        *admitted.violations,
        *limits.judge(memory.config, changes, **counts, patch_size=size if limit_patch else 0),
        *_threats(backend, memory, admitted, changes),
    ]:
        raise RulesBroken.listing([_masked(violation) for violation in violations])
    return Proposal(
        tree=edit_tree(clone, clone.tree_of(head), {memory.in_branch(path): new for path, _, new in entries}),
        folder=merge.tree,
        callers_folder=callers_folder(memory, clone, admitted) if admitted.sent != admitted.files else ours,
        changes=changes,
        overridden=merge.overridden(clone),
        patch_size=size,
    )


def callers_folder(memory: Memory, clone: Clone, admitted: Admitted) -> str:
    return edit_tree(clone, memory.folder(clone, admitted.base), admitted.sent)


def _formatted(memory: Memory, path: str, content: bytes | None) -> bytes | None:
    wanted = memory.config.format_json and path.lower().endswith(".json")
    return format_json(content) if wanted and content else content


def _threats(backend: Backend, memory: Memory, admitted: Admitted, changes: Sequence[FileChange]) -> list[Violation]:
    """The merged files are what is judged, but a line is named by where it stands in the caller's own file."""
    found = screening.known_threats(backend, memory.agent, changes)
    violations = []
    for path, merged in found.items():
        refused = {(each.finding, each.line is None) for each in merged}  # a file's name and its text can share an id
        sent = threats.scan(path, admitted.sent.get(path) or b"")
        own = [each.violation() for each in sent if (each.id, each.line is None) in refused]
        located = {each.finding for each in own}
        violations += own + [each for each in merged if each.finding not in located]
    return violations


def _masked(violation: Violation) -> Violation:
    """A file's name can itself be a secret, and any rule may quote it."""
    if violation.path is None or threats.redact(violation.path) == violation.path:
        return violation
    actual = threats.redact(violation.actual) if isinstance(violation.actual, str) else violation.actual
    return replace(
        violation, path=threats.redact(violation.path), message=threats.redact(violation.message), actual=actual
    )


def _flat(lists: Iterable[list[Violation]]) -> list[Violation]:
    return [violation for listed in lists for violation in listed]
