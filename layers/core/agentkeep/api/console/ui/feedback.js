// Loading, emptiness, failure and success.

import { h } from "../core/dom.js";
import { Button } from "./controls.js";
import { Explained } from "./format.js";

const TOAST_MS = 6000;

export function Notice(tone, title, ...children) {
  const props = { key: title, "data-tone": tone, role: tone === "red" ? "alert" : null };
  return h("div.notice", props, h("strong", title), children);
}

export const Empty = (title, ...advice) =>
  h(
    "div.empty",
    h("strong", title),
    advice.map((line) => h("p", line)),
  );

export const Failure = (title, error, ...more) =>
  error && Notice("red", title, h("p.reason", Explained(error.message)), more);

/** `view(data)` once there is data. A failed refresh keeps the last answer, and says that it is old. */
export function Loaded(entry, what, view) {
  const retry = h("div.actions", Button("Try again", entry.retry));
  if (entry.data !== undefined) {
    return [Failure(`Could not refresh ${what}, so this may be out of date`, entry.error, retry), view(entry.data)];
  }
  return Failure(`Could not load ${what}`, entry.error, retry) || h("p.loading", `Loading ${what}…`);
}

/** Say that something worked. Failures are never toasts: they stay beside what failed. */
export function toast(text) {
  const line = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById("toasts").replaceChildren(line);
  setTimeout(() => line.remove(), TOAST_MS);
}
