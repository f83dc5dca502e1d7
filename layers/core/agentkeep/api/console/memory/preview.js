// Showing what a revert or a retry would change, before it does.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { Diff } from "../ui/code.js";
import { Notice } from "../ui/feedback.js";

export const rehearse = (path, body) => send("POST", path, body, { dry_run: true });

export const Preview = ({ diff, warnings }) => [
  warnings.map((warning) => Notice("yellow", warning)),
  diff ? h("div.preview", Diff(diff)) : h("p.hint", "This would change no file."),
];

/** An outcome, with the answer's warnings: others may have saved since the preview. */
export const withWarnings = (outcome, { warnings }) => [outcome, ...warnings].join(" ");
