// Storage over time.

import { h } from "../core/dom.js";
import { read } from "../core/state.js";
import { Loaded } from "../ui/feedback.js";
import { number, size } from "../ui/format.js";
import { Body, Card, Facts } from "../ui/layout.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export function Storage({ path, latest, stored_bytes, freshness }) {
  const usage = read(`${path}/workspace/usage`, { days: DAYS }, freshness);
  return Card(
    "Storage",
    { note: `What all snapshots take together, over the last ${DAYS} days` },
    Body(
      Facts({ Stored: size(stored_bytes), "Latest snapshot": size(latest.size_bytes), Files: number(latest.files) }),
      Loaded(usage, "the storage history", (data) => Chart(daily(data.usage))),
    ),
  );
}

/** Each day's last measure. A day without one keeps that of the day before. */
function daily(measures) {
  return Array.from({ length: DAYS }, (_, index) => {
    const end = new Date(Date.now() - (DAYS - 1 - index) * DAY_MS).setHours(23, 59, 59, 999);
    const last = index === DAYS - 1 ? measures.at(-1) : measures.findLast(({ at }) => Date.parse(at) <= end);
    return { name: day.format(end), bytes: last?.stored_bytes ?? 0 };
  });
}

function Chart(days) {
  const peak = Math.max(...days.map(({ bytes }) => bytes), 1);
  const Bar = ({ name, bytes }, index) => {
    const height = Math.max((100 * bytes) / peak, 1);
    const box = { x: index + 0.12, width: 0.76, y: 100 - height, height };
    return h("rect", { ...box, "data-empty": !bytes }, h("title", `${name}: ${size(bytes)}`));
  };
  const label = `Storage over time: from ${size(days[0].bytes)} on ${days[0].name} to ${size(days.at(-1).bytes)} today`;
  return h(
    "figure.chart",
    h("span.hint", size(peak)),
    h(
      "svg",
      { viewBox: `0 0 ${DAYS} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      days.map(Bar),
    ),
    h("figcaption.hint", h("span", days[0].name), h("span", "Today")),
  );
}
