// Both sides of a conflict, and choosing between them.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { isOwner, mayWork } from "../core/session.js";
import { action, change, ONCE, readList, remember } from "../core/state.js";
import { FileText, Lines, splitLines } from "../ui/code.js";
import { Button, Choice, More } from "../ui/controls.js";
import { Empty, Failure, Loaded, toast } from "../ui/feedback.js";
import { count, number, size } from "../ui/format.js";
import { Body, Card, Paths, Tag } from "../ui/layout.js";

const FILES_PAGE = 20;
const CONTEXT_LINES = 3;
const SAFE =
  "Either way nothing is forced: both histories are kept, and so is the workspace as it is now, as a snapshot.";
const KINDS = {
  content: {
    title: "Conflict",
    lead: "The agent and the repository changed the same files in different ways. Nothing changes until you choose.",
    ours: "The agent's version of each file below stays. The repository's other changes are merged.",
    theirs: "The repository's version of each file below replaces the agent's. The agent's other changes stay.",
  },
  unrelated: {
    title: "Unrelated histories",
    lead: "The agent and the repository have no commit in common. Nothing changes until you choose how to join them.",
    ours: "Where both have a file, the agent's version stays. Files that only one side has are kept.",
    theirs:
      "Where both have a file, the repository's version replaces the agent's. Files that only one side has are kept.",
  },
};

export function Conflict(git) {
  const { conflict } = git;
  const words = KINDS[conflict.kind];
  const frame = (...content) => h("div.conflict", Card(words.title, { note: words.lead }, content));
  const waiting = h("p.hint", "The agent's owner or an admin can resolve this.");
  if (!mayWork()) return frame(Body(Paths(conflict.paths), waiting));

  // Choices belong to one conflict: if the commits move, they start afresh.
  const choices = remember(`conflict ${conflict.id}`, { all: null, files: new Map() });
  const files = readList(`${git.path}/conflict`, { limit: FILES_PAGE }, "files", { ...ONCE, version: conflict.id });
  const forAll = [
    ["ours", "Keep ours (the agent's)", words.ours],
    ["theirs", "Take theirs (the repository's)", words.theirs],
  ];
  return frame(
    isOwner() &&
      Body(Choice("For all files", "all", forAll, choices.all, (all) => change(choices, { all, files: new Map() }))),
    Loaded(files, "both sides", ({ rows }) => [rows.map((file, index) => File(file, index, choices)), More(files)]),
    isOwner() ? Resolve(git, choices) : h("footer", waiting),
  );
}

function Resolve({ path, conflict }, choices) {
  const resolving = action("resolve");
  const open = choices.all ? 0 : Math.max(conflict.count, 1) - choices.files.size;
  async function resolve() {
    const choice = choices.all ?? "ours"; // without a choice for all, every file has its own
    await send("POST", `${path}/resolve`, { choice, files: Object.fromEntries(choices.files), conflict: conflict.id });
    toast("Resolved. The earlier workspace is kept as a snapshot.");
  }
  const advice = conflict.count
    ? `Choose a side for ${count(open, "more file")}, or one for all.`
    : "Choose a side above.";
  return [
    Failure("The conflict was not resolved", resolving.error),
    h(
      "footer",
      h("p.hint", { id: "resolve-hint" }, open ? advice : SAFE),
      Button("Resolve", () => resolving.run(resolve), {
        kind: "primary",
        busy: resolving.busy,
        unavailable: open,
        "aria-describedby": "resolve-hint",
      }),
    ),
  ];
}

function File({ path, base, ours, theirs }, index, choices) {
  const chosen = choices.files.get(path) ?? choices.all;
  const choose = (side) => change(choices, { files: choices.files.set(path, side) });
  const Pane = (side, title, content, other) =>
    h(
      "div.side",
      { "data-chosen": chosen === side },
      h(
        "label",
        isOwner() &&
          h("input", { type: "radio", name: `file-${index}`, checked: chosen === side, onchange: () => choose(side) }),
        title,
        content?.executable && Tag("executable"),
      ),
      h("div.text", Side(`${title} of ${path}`, content, other)),
    );
  return h(
    "fieldset.clash",
    { key: path },
    h("legend.path", path),
    h(
      "div.sides",
      Pane("ours", "Ours: the agent's version", ours, theirs),
      Pane("theirs", "Theirs: the repository's version", theirs, ours),
    ),
    base &&
      h(
        "details",
        h("summary", "Before either changed it"),
        h("div.side", h("div.text", Side(`Base of ${path}`, base))),
      ),
  );
}

function Side(label, side, other) {
  if (!side) return Empty("No such file", "This side deleted it, or never had it.");
  if (side.kind === "link") return Empty("A symbolic link", side.text);
  if (side.kind !== "file") return Empty(`A ${side.kind}`);
  if (typeof side.text !== "string") return Empty(side.base64 ? "A binary file" : "Too large to show", size(side.size));
  if (!side.text || !other?.text) return FileText(label, side.text);
  return Lines(label, differing(splitLines(side.text), splitLines(other.text)));
}

/** `mine` without the start and the end that both share, and with the lines that `other` lacks marked. */
function differing(mine, other) {
  const shortest = Math.min(mine.length, other.length);
  let [start, end] = [0, 0];
  while (start < shortest && mine[start] === other[start]) start++;
  while (end < shortest - start && mine.at(-end - 1) === other.at(-end - 1)) end++;
  const theirs = new Set(other.slice(start, other.length - end));
  const isOwn = (index) => index >= start && index < mine.length - end && !theirs.has(mine[index]);
  const lines = mine.map((text, index) => ({ text, at: index + 1, kind: isOwn(index) ? "marked" : null }));
  const [before, after] = [start, end].map((same) => (same > 3 * CONTEXT_LINES ? same - CONTEXT_LINES : 0));
  const folded = (hidden) =>
    hidden ? [{ kind: "note", text: `… ${number(hidden)} lines are the same on both sides` }] : [];
  return [...folded(before), ...lines.slice(before, lines.length - after), ...folded(after)];
}
