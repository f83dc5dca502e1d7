"""Random writers, old bases, reverts and retries, against a model of who has seen which line.

Every line that matters carries a tag, such as `<17>`. Whoever drops a tag from their own copy has seen that line.
"""

import random
import re
from collections import Counter

import pytest

from tests.support.memories import Memory

pytestmark = pytest.mark.local_only

PATH = "notes.md"
TAG = re.compile(r"<\d+>")
WORDS = "cache deploy flaky login queue retry schema timeout upload webhook index budget token mirror staging".split()  # noqa: SIM905


class Author:
    """Edits a note as agents do. `entries` are the tags that no merge has a reason to override."""

    def __init__(self, rng):
        self.rng, self.count, self.entries = rng, 0, set()

    def text(self, *, entry=False):
        self.count += 1
        if entry:
            self.entries.add(f"<{self.count}>")
        return f"{' '.join(self.rng.sample(WORDS, self.rng.randint(3, 6)))} <{self.count}>"

    def date(self):
        return f"2026-03-01 {self.count // 60:02}:{self.count % 60:02}"

    def first(self):
        lines = ["# Notes", "", "| Check | State |", "|---|---|", *(f"| {key} | {self.text()} |" for key in WORDS[:3])]
        lines += ["", "## Facts", *(f"- {self.text()}" for _ in range(4)), "", "## History"]
        lines += reversed([f"- {self.date()}: {self.text()}" for _ in range(4)])
        lines += ["", "## Runs"]
        for _ in range(2):
            lines += ["", f"### {self.date()}", "- ok", f"- {self.text()}"]
        return [*lines, "", f"Last updated: {self.text()}"]

    def edited(self, lines):
        edits = [self.add_fact, self.add_history, self.add_run, self.add_row, self.set_cell, self.reword]
        edits += [self.drop_fact, self.fold, self.touch]
        for edit in self.rng.sample(edits, self.rng.randint(1, 3)):
            edit(lines)
        return lines

    def add_fact(self, lines):
        lines.insert(self._items(lines, "## Facts").stop, f"- {self.text()}")

    def add_history(self, lines):
        lines.insert(self._items(lines, "## History").start, f"- {self.date()}: {self.text(entry=True)}")

    def add_run(self, lines):
        at = max(at for at, line in enumerate(lines) if line.startswith("- ")) + 1
        if lines.index("## Runs") < at:
            lines[at:at] = ["", f"### {self.date()}", "- ok", f"- {self.text(entry=True)}"]

    def add_row(self, lines):
        lines.insert(self._items(lines, "|---|---|").stop, f"| key {self.count} | {self.text(entry=True)} |")

    def set_cell(self, lines):
        at = self.rng.choice(self._items(lines, "|---|---|")[:3])
        lines[at] = f"|{lines[at].split('|')[1]}| {self.text()} |"

    def reword(self, lines):
        for at in self._some(self._items(lines, "## Facts")):
            lines[at] = TAG.sub("", lines[at]) + self.text().split(" ", 2)[2]

    def drop_fact(self, lines):
        for at in self._some(self._items(lines, "## Facts")):
            del lines[at]

    def fold(self, lines):
        if len(old := self._items(lines, "## History")[self.rng.randint(1, 3) :]) > 1:
            lines[old.start : old.stop] = [f"- Earlier, {self.text()}"]

    def touch(self, lines):
        lines[-1] = f"Last updated: {self.text()}" if lines[-1].startswith("Last") else lines[-1]

    def _some(self, indexes):
        return self.rng.sample(indexes, min(1, len(indexes)))

    def _items(self, lines, after):
        start = lines.index(after) + 1
        return range(start, lines.index("", start))


class Model:
    def __init__(self, memory, rng):
        self.memory, self.rng, self.author = memory, rng, Author(rng)
        self.versions, self.held, self.revertible = {}, [], []
        self.owed = {}  # each tag that must be there, with the commit that wrote it
        first = "\n".join(self.author.first()) + "\n"
        self.landed(memory.send({PATH: first}, None).ok(), "", first)
        self.revertible.clear()

    def change(self):
        base = self.rng.choice(list(self.versions)[-6:])
        ending = self.rng.choice(["\n", "\n", "\r\n"])
        lines = self.author.edited(self.versions[base].splitlines())
        return base, ending.join(lines) + self.rng.choice([ending, ending, ""])

    def save(self):
        base, text = self.change()
        self.landed(self.memory.send({PATH: text}, base).ok(), self.versions[base], text)

    def hold(self):
        base, text = self.change()
        self.held.append((self.memory.hold(f"change-{self.rng.getrandbits(64)}", {PATH: text}, base)["id"], base, text))

    def retry(self):
        if self.held:
            held_id, base, text = self.held.pop(self.rng.randrange(len(self.held)))
            self.landed(self.memory.agent.post(f"/held/{held_id}/retry").ok(), self.versions[base], text)

    def revert(self):
        if self.revertible:
            commit, before = self.revertible.pop(self.rng.randrange(len(self.revertible)))
            reply = self.memory.post("/revert", {"commit": commit})
            if reply.status == 409:
                assert self.memory.head() == list(self.versions)[-1]
            else:
                assert reply.ok()["overridden"] == []
                self.landed(reply.ok(), self.versions[commit], before)

    def landed(self, saved, seen, wrote):
        before, text = next(reversed(self.versions.values()), ""), self.memory.texts()[PATH]
        tags, removed = Counter(TAG.findall(text)), set(TAG.findall(seen)) - set(TAG.findall(wrote))
        if saved["changed"]:
            self.versions[saved["commit"]] = text
            self.revertible.append((saved["commit"], before))
        written = set(TAG.findall(wrote)) - set(TAG.findall(seen))
        self.owed = {tag: by for tag, by in self.owed.items() if tag not in removed}
        self.owed |= dict.fromkeys(written - set(TAG.findall(before)), saved["commit"])
        story = f"\nSEEN\n{seen}\nWROTE\n{wrote}\nONTO\n{before}\nGAVE\n{text}"

        assert max(tags.values()) == 1, story
        assert removed.isdisjoint(tags), story
        keys = [line.split("|")[1] for line in text.splitlines() if line.startswith("|")]
        assert len(keys) == len(set(keys)), story
        assert text.count("- ok") == text.count("### "), story
        if lost := self.owed.keys() - tags.keys():
            assert lost.isdisjoint(self.author.entries), story
            listed = {
                each["lost_commit"] for each in self.memory.status()["overrides"] if each["commit"] == saved["commit"]
            }
            assert {self.owed.pop(tag) for tag in lost} <= listed, story


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_a_line_that_nobody_who_saw_it_removed_is_there_once_or_listed_as_overridden(api, repo, seed):
    rng = random.Random(seed)
    model = Model(Memory(api, repo.url, max_file_size=100_000), rng)
    for step in rng.choices([model.save, model.hold, model.retry, model.revert], weights=[6, 2, 2, 2], k=60):
        step()
    assert len(model.versions) > 25
