// What the user presses and types in.

import { h } from "../core/dom.js";

/** `kind` is "primary", "danger" or "quiet". A busy button is not `disabled`, which would take the focus from it. */
export function Button(label, onclick, { kind, busy, unavailable, ...props } = {}) {
  const inert = Boolean(busy || unavailable);
  return h(
    "button.button",
    {
      type: onclick ? "button" : "submit",
      "data-kind": kind,
      "aria-busy": busy ? true : null,
      "aria-disabled": inert || null,
      onclick: inert ? (event) => event.preventDefault() : onclick,
      ...props,
    },
    label,
  );
}

/** One of several buttons that share an action: it spins while it runs, and the others wait. */
export function ActionButton(label, action, work, props) {
  const state = { busy: action.busy === label, unavailable: action.busy };
  return Button(label, () => action.run(work, label), { key: label, ...state, ...props });
}

/** `onsubmit` gets the fields by name. */
export function Form(onsubmit, ...children) {
  function submit(event) {
    event.preventDefault();
    onsubmit(Object.fromEntries(new FormData(event.target)), event.target);
  }
  return h("form.form", { onsubmit: submit }, children);
}

/** With `rows`, it takes several lines, and starts with `text`. */
export function Field(label, name, { hint, text, ...props } = {}) {
  const id = `field-${name}`;
  const plain = { id, name, autocomplete: "off", autocapitalize: "none", spellcheck: "false" };
  const all = { ...plain, "aria-describedby": hint && `${id}-hint`, ...props };
  return h(
    "div.field",
    { key: name },
    h("label", { for: id }, label),
    props.rows ? h("textarea", all, text) : h("input", { type: "text", ...all }),
    hint && h("p.hint", { id: `${id}-hint` }, hint),
  );
}

/** A radio button, checkbox or switch, with its label and what it does. */
export function Option(label, id, { hint, ...props }) {
  return h(
    "div.option",
    { key: id },
    h("input", { id, "aria-describedby": hint && `${id}-hint`, ...props }),
    h("div", h("label", { for: id }, label), hint && h("p.hint", { id: `${id}-hint` }, hint)),
  );
}

/** `options` are `[value, label, hint]`. */
export function Choice(legend, name, options, chosen, choose) {
  const radios = options.map(([value, label, hint]) =>
    Option(label, `${name}-${value}`, {
      type: "radio",
      name,
      value,
      hint,
      checked: value === chosen,
      onchange: () => choose(value),
    }),
  );
  return h("fieldset.choice", { key: name }, h("legend", legend), h("div", radios));
}

export const SearchBox = (label, props) =>
  h("input.search", { type: "search", "aria-label": label, placeholder: label, autocomplete: "off", ...props });

/** The button under a `readList`. */
export const More = (list) => list.data.more && h("div.more", Button("Show more", list.extend, { kind: "quiet" }));
