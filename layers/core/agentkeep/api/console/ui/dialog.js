// Asking before something is done.

import { h, patch } from "../core/dom.js";
import { refresh } from "../core/state.js";
import { Button, Form } from "./controls.js";
import { Failure } from "./feedback.js";

/** Show `body` in a modal form. It stays open while `work(fields)` runs, and to show why that failed. */
export function ask({ title, body, verb, kind = "primary", work }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-labelledby", "dialog-title");
  dialog.onclose = () => dialog.remove();

  function draw({ busy, error }) {
    const buttons = h(
      "div.actions",
      Button("Cancel", () => dialog.close()),
      Button(verb, null, { kind, busy }),
    );
    patch(dialog, Form(submit, h("h2", { id: "dialog-title" }, title), body, Failure("That failed", error), buttons));
  }

  async function submit(fields) {
    draw({ busy: true });
    try {
      await work(fields);
      dialog.close();
    } catch (error) {
      draw({ error });
      if (!dialog.isConnected) document.body.appendChild(dialog).showModal(); // closed meanwhile: still say so
    }
    refresh();
  }

  draw({});
  dialog.showModal();
  dialog.querySelector("input, select, textarea, button").focus(); // and not a preview, which scrolls
}
