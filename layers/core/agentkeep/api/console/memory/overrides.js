// Lines that lost to a later save, because both changed them.

import { h } from "../core/dom.js";
import { change, ONCE, read, remember } from "../core/state.js";
import { Diff } from "../ui/code.js";
import { Button } from "../ui/controls.js";
import { Loaded } from "../ui/feedback.js";
import { count, ShortId, When } from "../ui/format.js";
import { Body, Card } from "../ui/layout.js";

const SHOWN_AT_FIRST = 5;

export function Overrides(memory) {
  if (!memory.overrides.length) return null;
  const list = remember(`overrides ${memory.id}`, { all: false, open: null });
  const shown = list.all ? memory.overrides : memory.overrides.slice(0, SHOWN_AT_FIRST);
  const hidden = memory.overrides.length - shown.length;
  const more = hidden > 0 && Button(`Show ${count(hidden, "older one")}`, () => change(list, { all: true }));
  const note = "Two writers changed the same lines, and the later save won. The other text is still in the history.";
  return Card(
    "Overridden lines",
    { note, actions: more },
    shown.map((override) => Override(memory, override, list)),
  );
}

function Override(memory, { path, at, commit, by, lost_commit, lost_by }, list) {
  const key = `${commit} ${lost_commit} ${path}`;
  const open = list.open === key;
  const loser = lost_commit ? [lost_by, " (", ShortId(lost_commit), ")"] : "the git host";
  const winner = [by ?? "a save", " (", ShortId(commit), ")"];
  const toggle = () => change(list, { open: open ? null : key });
  const diff = () => read(`${memory.path}/diff`, { commit, base: lost_commit, path }, ONCE);
  return h(
    "div.row",
    { key },
    Body(
      h("p", h("code", path), ": lines of ", loser, " lost to ", winner, ", ", When(at)),
      h("div.actions", Button(open ? "Hide the lines" : "Show the lines", toggle)),
    ),
    open && Loaded(diff(), "the lines", (answer) => Diff(answer.diff)),
  );
}
