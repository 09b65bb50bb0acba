// The history page: filters, pages and export.

import { get, host, stations } from "./api.js";
import { button, columns, count, el, empty, field, fill, odds } from "./dom.js";
import { answerName, nameOf, openSighting, photo } from "./sighting.js";

const TABLE = columns("Time", "Station", "Answer", "Confidence", "Exact views", "Bytes", "");

export function historyPage(root) {
  const exporter = el("a.button", { download: "" }, "Export CSV");
  const filters = el(
    "form.card.filters",
    { onchange: restart, onsubmit: (event) => event.preventDefault() },
    field("Station", { name: "station", type: "search", placeholder: "any" }, stations()),
    field("Object", { name: "label", type: "search", placeholder: "any" }, [...host.objects.keys()]),
    field("From", { name: "since", type: "datetime-local" }),
    field("Until", { name: "until", type: "datetime-local" }),
    el("label", el("input", { type: "checkbox", name: "unknown", value: "true" }), "Unknown only"),
  );
  const card = el("div.card");
  const { sightings: limit, days } = host.status.retention;
  const kept = limit && `The newest ${count(limit, "sighting")} are kept${days ? `, for ${count(days, "day")} at most` : ""}.`;
  const newer = button("", "Newer", () => load(trail.slice(0, -1)));
  const older = button("", "Older", () => load([...trail, next]));
  const bar = el("div.toolbar", el("h1", "History"), button("", "Refresh", restart), exporter);
  fill(root, bar, filters, card, el("div.toolbar", el("p.faint", kept), newer, older));

  let trail = []; // the `before` of each page on the way to this one
  let next = null;
  let turn = 0;

  function restart() {
    return load([]);
  }

  async function load(path) {
    const query = new URLSearchParams();
    for (const [name, value] of new FormData(filters)) {
      const time = name === "since" || name === "until";
      if (value) query.set(name, time ? new Date(value).toISOString() : value.trim());
    }
    const filtered = query.size > 0;
    exporter.href = `api/sightings.csv?${query}`;
    if (path.length) query.set("before", path.at(-1));
    const mine = ++turn;
    const page = await get(`sightings?${query}`).catch((error) => ({ error }));
    if (mine !== turn) return; // a later request has overtaken this one
    [trail, next] = [path, page.next];
    [newer.disabled, older.disabled] = [!trail.length, !next];
    if (page.error) fill(card, empty("The history cannot be read", page.error.message));
    else if (page.sightings.length) fill(card, el("table.sightings", TABLE.head(), el("tbody", page.sightings.map(drawRow))));
    else if (filtered) fill(card, empty("No sighting matches", "Names must match in full. Try fewer filters."));
    else fill(card, empty("No sightings yet", "Every answer is stored here, with the bytes that it came from."));
  }

  const reload = () => load(trail);
  document.addEventListener("taught", reload);
  restart();
  return { leave: () => document.removeEventListener("taught", reload) };
}

function drawRow(sighting) {
  const { id, time, station, label, given, best, confidence, views, exact_views: exact, bytes } = sighting;
  const aside = given != null ? `, was ${label ?? "unknown"}` : label == null && best != null && ` nearest: ${best}`;
  return el(
    "tr",
    TABLE.cells(
      new Date(time).toLocaleString(),
      el("span.name", station),
      el("div.named", photo(nameOf(sighting)), el("span", answerName(sighting), aside && el("span.faint.name", aside))),
      label == null ? "–" : odds(confidence),
      el(exact < views ? "span.warn" : "span", `${exact} of ${views}`),
      String(bytes),
      el("div.actions", button(".small", "Details", () => openSighting(id))),
    ),
  );
}
