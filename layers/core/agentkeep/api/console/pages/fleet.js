// Every agent, worst first.

import { getPages, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { adjust, agentLink, here } from "../core/location.js";
import { isOwner, session } from "../core/session.js";
import { watch } from "../core/state.js";
import { Button, Field, SearchBox } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { count, Explained, number, size, When } from "../ui/format.js";
import { Badge, Command, Table, Tag } from "../ui/layout.js";
import { Stranded } from "./stranded.js";

const PAGE_SIZE = 50;
const STATES = { red: "Need a person", yellow: "Out of step", gray: "Not observed lately", green: "In step" };
const UNKNOWN = { state: "gray", reason: "Not observed yet." }; // an agent made between two of the requests

export function FleetPage() {
  const fleet = watch("fleet", loadFleet);
  const create = isOwner() && Button("New agent", askForAgent, { kind: "primary" });
  return [
    h("div.heading", h("div", h("h1", "Fleet"), h("p.hint", fleet.data?.length > 0 && summary(fleet.data))), create),
    isOwner() && fleet.data && !fleet.error && Stranded(),
    Loaded(fleet, "the fleet", (agents) => (agents.length ? Fleet(agents) : NoAgents())),
  ];
}

/** The service lists by name, so "worst first" takes every page of it. */
async function loadFleet() {
  const [agents, syncs, memories] = await Promise.all([
    getPages("api/agents", {}, "agents"),
    getPages("api/git/status", {}, "agents"),
    getPages("api/memories", {}, "memories"),
  ]);
  const syncOf = new Map(syncs.rows.map((sync) => [sync.agent, sync]));
  const memoriesOf = Map.groupBy(memories.rows, (memory) => memory.agent);
  const rows = agents.rows.map((agent) => {
    const own = memoriesOf.get(agent.name) ?? [];
    const stuck = own.find((memory) => !["pushed", "pending"].includes(memory.state));
    return { ...agent, sync: syncOf.get(agent.name) ?? UNKNOWN, unpushed: total(own, "unpushed"), stuck };
  });
  return rows.sort((a, b) => urgency(a) - urgency(b));
}

/** Memory that cannot be pushed needs a person too, whatever colour the sync has. */
function urgency({ sync: { state, proposal }, stuck, unpushed }) {
  return [state === "red", stuck, proposal, state === "yellow", unpushed, state === "gray", true].findIndex(Boolean);
}

const total = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);

function summary(agents) {
  const troubled = agents.filter(({ sync, stuck }) => sync.state === "red" || stuck).length;
  const trouble = troubled
    ? `${number(troubled)} ${troubled === 1 ? "needs" : "need"} attention`
    : "none needs attention";
  const waiting = agents.filter(({ sync }) => sync.proposal).length;
  const review = waiting > 0 && `${number(waiting)} waiting for review`;
  const stored = `${size(total(agents, "storage_bytes"))} stored`;
  return [count(agents.length, "agent"), trouble, review, stored].filter(Boolean).join(" · ");
}

function Fleet(agents) {
  const { state, q = "" } = here().query;
  const wanted = q.trim().toLowerCase();
  const matches = ({ name, owner, sync }) =>
    (!state || sync.state === state) && [name, owner, sync.reason].some((text) => text.toLowerCase().includes(wanted));
  const found = agents.filter(matches);
  const search = SearchBox("Search agents", {
    value: q,
    oninput: (event) => adjust({ q: event.target.value, page: "" }),
  });
  const clear =
    (state || q) && Button("Clear filters", () => adjust({ state: "", q: "", page: "" }), { kind: "quiet" });
  return [
    Filters(agents, state),
    h(
      "section.card.fleet",
      h("header", search, clear),
      found.length ? Paged(found) : Empty("No agent matches", "Search for something else, or clear the filters."),
    ),
  ];
}

function Filters(agents, chosen) {
  const byState = Map.groupBy(agents, (agent) => agent.sync.state);
  const Filter = ([state, meaning]) =>
    h(
      "button.tile",
      {
        type: "button",
        "aria-pressed": state === chosen,
        onclick: () => adjust({ state: state === chosen ? "" : state, page: "" }),
      },
      Badge(state),
      h("strong", number(byState.get(state)?.length ?? 0)),
      h("span.hint", meaning),
    );
  return h("div.tiles", { role: "group", "aria-label": "Filter by sync state" }, Object.entries(STATES).map(Filter));
}

function Paged(agents) {
  const pages = Math.ceil(agents.length / PAGE_SIZE);
  const page = Math.min(Math.max(parseInt(here().query.page) || 1, 1), pages);
  const first = (page - 1) * PAGE_SIZE;
  const shown = agents.slice(first, first + PAGE_SIZE);
  function turn(to) {
    adjust({ page: to });
    scrollTo(0, 0);
  }
  const Turn = (label, to) => Button(label, () => turn(to), { unavailable: to < 1 || to > pages });
  return [
    Table("Agents", COLUMNS, shown, (agent) => agent.id),
    h(
      "footer",
      h("span.hint", `${number(first + 1)}–${number(first + shown.length)} of ${number(agents.length)}, worst first`),
      pages > 1 && h("nav.actions", { "aria-label": "Pages" }, Turn("Previous", page - 1), Turn("Next", page + 1)),
    ),
  ];
}

const COLUMNS = [
  { name: "Agent", kind: "title", cell: Name },
  { name: "Sync", kind: "state", cell: ({ sync }) => Badge(sync.state) },
  {
    name: "Reason",
    kind: "prose",
    cell: ({ sync }) => h("span.clamped", { title: sync.reason }, Explained(sync.reason)),
  },
  { name: "Unpushed memory", cell: Unpushed },
  { name: "Last activity", cell: (agent) => When(agent.last_active_at) },
  { name: "Storage", kind: "number", cell: (agent) => size(agent.storage_bytes) },
];

function Name({ name, owner, status, sync }) {
  return [
    h("a", { href: agentLink(name) }, name),
    status === "suspended" && Tag("suspended"),
    sync.frozen && Tag("frozen", "accent"),
    sync.proposal && Tag("waiting for review", "accent"),
    owner !== session.identity.name && isOwner() && h("div.hint", owner),
  ];
}

function Unpushed({ name, unpushed, stuck }) {
  if (!unpushed && !stuck) return h("span.hint", "None");
  const href = agentLink(name, "memory", { memory: stuck?.id });
  return [h("a", { href }, count(unpushed, "commit")), stuck && Tag(stuck.state, "red")];
}

function NoAgents() {
  const advice = "Create one with the button above, or start one from a terminal:";
  return h("div.card", Empty("No agents yet", advice, Command("agentkeep run --agent NAME -- COMMAND")));
}

function askForAgent() {
  ask({
    title: "New agent",
    body: [
      Field("Name", "name", { required: true }),
      Field("Memory repository", "repo", { placeholder: "owner/name", hint: "Optional. Where its memory is pushed." }),
    ],
    verb: "Create",
    async work({ name, repo }) {
      const agent = await send("POST", "api/agents", { name: name.trim(), repo: repo.trim() || null });
      location.hash = agentLink(agent.name);
    },
  });
}
