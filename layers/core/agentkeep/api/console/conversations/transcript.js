// A page of a log. A message is any JSON object: the shapes of Anthropic and OpenAI are read, and the rest shown whole.

import { h } from "../core/dom.js";
import { change, read, remember } from "../core/state.js";
import { Button } from "../ui/controls.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { number } from "../ui/format.js";

const PAGE_SIZE = 50;
const LEAD_IN = 3; // messages shown before the wanted one
const MAX_CHARACTERS = 20_000;

/** `zoneOf(index)` is `{ name, inContext }`: what the model still gets of that message. It opens at `wanted`. */
export function Transcript(path, query, { message_count: total }, zoneOf, wanted) {
  const start = wanted === null || wanted >= total ? null : Math.max(wanted - LEAD_IN, 0); // null follows the end
  const place = remember(JSON.stringify([path, query, wanted]), { from: start, seeking: start !== null });
  const range = place.from === null ? { last: PAGE_SIZE } : { cursor: place.from, limit: PAGE_SIZE };
  const page = read(path, { ...query, ...range }, { seconds: 60, version: total });
  if (place.seeking && page.data) {
    place.seeking = false;
    if (page.data.first + page.data.messages.length <= wanted) {
      place.from = wanted; // those before it were so long that they filled the page
      return Transcript(path, query, { message_count: total }, zoneOf, wanted);
    }
  }
  return Loaded(page, "the messages", ({ messages, first, message_count }) => {
    if (!messages.length) return Empty("No messages yet");
    const end = first + messages.length;
    const numbered = messages.map((message, offset) => ({ message, index: first + offset, wanted }));
    const zones = Map.groupBy(numbered, ({ index }) => zoneOf(index).name).values();
    const Turn = (label, from, unavailable) =>
      Button(label, () => change(place, { from }), { unavailable, kind: "quiet" });
    return [
      messages.length < message_count &&
        h(
          "div.pager",
          Turn("Earlier", Math.max(first - PAGE_SIZE, 0), first === 0),
          h("span.hint", `${number(first + 1)}–${number(end)} of ${number(message_count)}`),
          Turn("Later", end, end === message_count),
        ),
      [...zones].map((members) => Zone(zoneOf(members[0].index), members)),
    ];
  });
}

function Zone({ name, inContext }, members) {
  const list = h("ol", { "aria-label": name }, members.map(Message));
  return h("div.zone", { key: name, "data-in-context": Boolean(inContext) }, h("h4", name), list);
}

function Message({ message, index, wanted }) {
  const said = typeof message.message?.role === "string" ? message.message : message; // a Claude Code transcript wraps it
  const role = [said.role, said.type].find((word) => typeof word === "string") ?? "item";
  const calls = Array.isArray(said.tool_calls) ? said.tool_calls : [];
  const blocks = [said.content ?? [], calls].flat();
  const content = blocks.length ? blocks.map(Block) : Folded("Data", message, true);
  const props = { key: index, "data-wanted": index === wanted };
  return h("li.message", props, h("p.hint", h("strong", role), ` #${index + 1}`), content);
}

function Block(block) {
  const text = typeof block === "string" ? block : block?.text;
  if (typeof text === "string") return h("p.said", shortened(text));
  const words = [block?.type, block?.name ?? block?.function?.name].filter((word) => typeof word === "string");
  return Folded(words.join(": ") || "Data", block);
}

const Folded = (title, value, open) =>
  h("details", { open }, h("summary", title), h("pre", shortened(JSON.stringify(value, null, 2))));

function shortened(text) {
  const hidden = text.length - MAX_CHARACTERS;
  return hidden > 0 ? `${text.slice(0, MAX_CHARACTERS)}\n… and ${number(hidden)} more characters` : text;
}
