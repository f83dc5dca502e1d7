// The Conversations tab: sessions, which remember everything, and chat threads, which remember twenty messages.

import { agentPath, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { here, link, spotIn } from "../core/location.js";
import { openRow, read, readList } from "../core/state.js";
import { Button, More } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { Empty, Loaded, Notice, toast } from "../ui/feedback.js";
import { count, number, When } from "../ui/format.js";
import { Card, Picker, Split } from "../ui/layout.js";
import { Transcript } from "./transcript.js";

const LIST_PAGE = 100;
const SUMMARISERS = { caller: "the agent", model: "a model", digest: "a digest, without a model" };

export function Panel(agent) {
  const path = agentPath(agent.name);
  const { session, thread } = here().query;
  const reaching = (field, value) => ({ wanted: value && { field, value } });
  const sessions = readList(`${path}/sessions`, { limit: LIST_PAGE }, "sessions", reaching("id", session));
  const threads = readList(`${path}/chat/threads`, { limit: LIST_PAGE }, "threads", reaching("thread", thread));
  return [
    Card(
      "Sessions",
      { note: "Each turn resumes where the last one stopped." },
      Browser(sessions, "session", "id", (session) =>
        Session(`${path}/sessions/${encodeURIComponent(session.id)}`, session),
      ),
    ),
    Card(
      "Chat threads",
      { note: "Each message gets the last 20 of its thread as context, and nothing else." },
      Browser(threads, "thread", "thread", (thread) => Thread(path, thread)),
    ),
  ];
}

/** A list beside the one that is open, which the query names under `noun`. */
function Browser(list, noun, idField, Detail) {
  const { path, query } = here();
  return Loaded(list, `the ${noun}s`, ({ rows }) => {
    if (!rows.length) return Empty(`No ${noun}s yet`, "They appear here when the agent stores its first message.");
    const open = openRow(noun, rows, idField, query[noun]);
    const items = rows.map((row) => ({
      key: row[idField],
      href: link(path, { ...query, [noun]: row[idField] }),
      current: row === open,
      title: row.title ?? row[idField],
      detail: [count(row.message_count, "message"), " · ", When(row.updated_at)],
    }));
    return Split([Picker(`The ${noun}s`, items), More(list)], h("div", { key: open[idField] }, Detail(open)));
  });
}

function Session(path, session) {
  const { title, id, tokens, context_limit, reset_at, verbatim_from, message_count } = session;
  const zoneOf = (index) => {
    if (index < reset_at) return { name: "Cleared: only in the log" };
    if (index < verbatim_from) return { name: "Summarised" };
    return { name: "In working memory", inContext: true };
  };
  const usage = `Working memory: ${number(tokens)} of ${number(context_limit)} tokens`;
  const clear = Button("Clear working memory", () => askToClear(path), {
    unavailable: reset_at === message_count && !tokens,
  });
  return [
    h("header", h("div", h("h3", title ?? id), h("p.hint", usage)), clear),
    session.model_failure && Notice("yellow", "The summarising model failed", h("p", session.model_failure)),
    session.summary_source && Summary(path, session),
    Transcript(`${path}/messages`, {}, session, zoneOf, spotIn("session", id)),
  ];
}

function Summary(path, { summary_source, updated_at }) {
  const context = read(`${path}/context`, {}, { seconds: 60, version: `${updated_at} ${summary_source}` });
  return h(
    "details.summary",
    h("summary", `Summary of earlier messages, by ${SUMMARISERS[summary_source]}`),
    Loaded(context, "the summary", ({ summary }) => h("p.said", summary)),
  );
}

function askToClear(path) {
  ask({
    title: "Clear this session's working memory?",
    body: h("p", "The next turn starts with no context. The log is kept, and so are the workspace and repo memory."),
    verb: "Clear",
    kind: "danger",
    async work() {
      await send("POST", `${path}/reset`);
      toast("Cleared the working memory. The log is kept.");
    },
  });
}

function Thread(path, thread) {
  const zoneOf = (index) =>
    index < thread.window_start
      ? { name: "Outside the window" }
      : { name: "In the 20-message window", inContext: true };
  return [
    h("header", h("h3", thread.thread)),
    Transcript(`${path}/chat/messages`, { thread: thread.thread }, thread, zoneOf, spotIn("thread", thread.thread)),
  ];
}
