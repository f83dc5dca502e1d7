// Changes that a run could not save.

import { agentPath, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { mayWork } from "../core/session.js";
import { action, read } from "../core/state.js";
import { ActionButton, Button } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { Failure, Notice, toast } from "../ui/feedback.js";
import { count, When } from "../ui/format.js";
import { Body, Card, Paths } from "../ui/layout.js";
import { Preview, rehearse, withWarnings } from "./preview.js";

export function Held(agent) {
  const path = `${agentPath(agent.name)}/held`;
  const { data, error } = read(path);
  if (!data?.held.length) return Failure("Could not look for held changes", error);
  const note = "These could not be saved. They are kept until someone retries or discards them.";
  return Card(
    "Held changes",
    { note },
    data.held.map((change) => Change(`${path}/${change.id}`, change)),
  );
}

function Change(path, change) {
  const retrying = action(path);
  async function retry() {
    const preview = await rehearse(`${path}/retry`, {});
    ask({
      title: "Save this held change?",
      body: [h("p.quote", h("code", change.id), change.run && ` from run ${change.run}`), Preview(preview)],
      verb: "Save",
      async work() {
        const saved = await send("POST", `${path}/retry`, {});
        const left = saved.changed ? "Saved a part. The rest is still held." : "Nothing was saved. It is still held.";
        toast(withWarnings(saved.held.state === "saved" ? "Saved the held change." : left, saved));
      },
    });
  }
  const discard = () =>
    ask({
      title: "Discard this change?",
      body: h("p", `It holds ${count(change.file_count, "file")}, and may be the only copy.`),
      verb: "Discard",
      kind: "danger",
      work: () => send("DELETE", path),
    });
  return h(
    "div.row",
    { key: change.id },
    Body(
      h("p.hint", `${count(change.file_count, "file")} for memory “${change.memory}”, held `, When(change.created_at)),
      h("p.reason", change.reason),
      change.paths.length > 0 && Paths(change.paths),
      change.omitted.length > 0 && Notice("yellow", "Left out for a threat finding", Paths(change.omitted)),
      Failure("It still cannot be saved", retrying.error),
      mayWork() && h("div.actions", ActionButton("Retry", retrying, retry), Button("Discard", discard)),
    ),
  );
}
