// The Workspace tab: the agent's home folder, now and earlier.

import { agentPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { here, linkHere } from "../core/location.js";
import { isOwner } from "../core/session.js";
import { read, readList } from "../core/state.js";
import { More } from "../ui/controls.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { dateTime, number, size, When } from "../ui/format.js";
import { Card, Command, Table, Tag } from "../ui/layout.js";
import { Files } from "./files.js";
import { Storage } from "./storage.js";
import { Transfer } from "./transfer.js";

const SNAPSHOTS_PAGE = 10;

export function Panel(agent) {
  const path = agentPath(agent.name);
  return Loaded(read(`${path}/workspace`), "the workspace", ({ snapshot, stored_bytes }) => {
    const workspace = { path, latest: snapshot, stored_bytes, freshness: { seconds: 60, version: snapshot?.id } };
    const top = snapshot ? Storage(workspace) : Unused(agent);
    return [
      isOwner() ? h("div.columns", top, Transfer(agent)) : top,
      snapshot && [Files(workspace), Snapshots(workspace)],
    ];
  });
}

function Unused(agent) {
  const command = Command(`agentkeep workspace save DIR --agent ${agent.name}`);
  return Card("Storage", {}, Empty("No snapshots yet", "Import an archive, or save the agent's folder:", command));
}

/** Marks a snapshot in which some folders never held still. */
function Unsettled(folders) {
  const names = folders.map((folder) => (folder === "." ? "the top folder" : folder)).join(", ");
  const title = "These folders kept changing while they were saved, so their files may not belong together.";
  return h("span", { title }, Tag(`unsettled: ${names}`, "yellow"));
}

function Snapshots(workspace) {
  const list = readList(`${workspace.path}/snapshots`, { limit: SNAPSHOTS_PAGE }, "snapshots", workspace.freshness);
  const Name = ({ id, created_at, unsettled }) => {
    const latest = id === workspace.latest.id;
    const href = linkHere({ snapshot: latest ? "" : id, folder: "", file: "" });
    const onclick = () => document.getElementById("files").scrollIntoView();
    const open = id === here().query.snapshot;
    return [
      h("a", { href, onclick, title: id }, dateTime(created_at)),
      latest && Tag("latest"),
      open && Tag("shown", "accent"),
      unsettled.length > 0 && Unsettled(unsettled),
    ];
  };
  const columns = [
    { name: "Snapshot", kind: "title", cell: Name },
    { name: "Made by", kind: "prose", cell: ({ source, message }) => [Tag(source), " ", message] },
    { name: "Files", kind: "number", cell: ({ files }) => number(files) },
    { name: "Size", kind: "number", cell: ({ size_bytes }) => size(size_bytes) },
    { name: "Added", kind: "number", cell: ({ added_bytes }) => size(added_bytes) },
    { name: "Age", kind: "number", cell: ({ created_at }) => When(created_at) },
  ];
  return Card(
    "Snapshots",
    { note: "Open one to see its files." },
    Loaded(list, "the snapshots", ({ rows }) => [Table("Snapshots", columns, rows, ({ id }) => id), More(list)]),
  );
}
