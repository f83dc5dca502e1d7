// The parts that pages are made of.

import { h } from "../core/dom.js";

export function Card(title, { actions, note }, ...children) {
  const heading = h("div", h("h2", title), note && h("div.hint", note));
  return h("section.card", { key: title }, h("header", heading, actions && h("div.actions", actions)), children);
}

export const Body = (...children) => h("div.body", children);

/** `tone` is green, yellow, red, gray or accent. Colour never stands alone: there is always a word. */
export const Badge = (tone, word = tone) => h("span.badge", { "data-tone": tone }, word);

export const Tag = (word, tone) => h("span.tag", { "data-tone": tone }, word);

/** `facts` maps a name to its value. An absent value leaves its name out. */
export function Facts(facts) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

/** `columns` are `{ name, cell(row), kind }`. On a phone each row becomes a block, and its cells show their names. */
export function Table(label, columns, rows, keyOf) {
  const Row = (row) =>
    h(
      "tr",
      { key: keyOf(row) },
      columns.map(({ name, cell, kind }) => h("td", { "data-name": name, "data-kind": kind }, cell(row))),
    );
  const names = columns.map(({ name, kind }) => h("th", { scope: "col", "data-kind": kind }, name));
  return h("table.table", { "aria-label": label }, h("thead", h("tr", names)), h("tbody", rows.map(Row)));
}

/** A list of links of which one may be open. `items` are `{ key, href, current, title, detail }`. */
export function Picker(label, items) {
  const Item = ({ key, href, current, title, detail }) =>
    h("li", { key }, h("a", { href, "aria-current": current || null }, h("span.title", title), h("span.hint", detail)));
  return h("ul.picker", { "aria-label": label }, items.map(Item));
}

export const Split = (list, detail) => h("div.split", h("div.list", list), h("div.detail", { tabindex: 0 }, detail));

export const Paths = (paths) =>
  h(
    "ul.paths",
    { tabindex: 0 },
    paths.map((path) => h("li", path)),
  );

export const Command = (text) => h("code.command", text);
