// One sighting, drawn in full: the answer, the runners-up and what each camera sent.

import { get, host, post, refresh } from "./api.js";
import { button, count, dialog, el, field, odds, toast } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

export function photo(name) {
  const v = host.objects.get(name);
  if (!v) return el("div.photo", { ariaHidden: "true" }, name == null ? "?" : [...name][0].toUpperCase());
  const src = `api/objects/photo?${new URLSearchParams({ name, v })}`;
  return el("img.photo", { loading: "lazy", src, alt: "" });
}

/** The name that it was given, or else the answer's. */
export const nameOf = ({ given, label }) => given ?? label;

export function answerName({ given, label, views }) {
  if (given != null) return el("span", el("span.name", given), el("span.faint.given", " given"));
  if (label != null) return el("span.name", label);
  return el("span.unknown", (views.length ?? views) ? "Unknown" : "No views");
}

export function drawSighting(sighting) {
  const { label, given, confidence, ranking, views, id } = sighting;
  const bytes = views.reduce((sum, view) => sum + view.bytes, 0);
  const senders = new Map(); // of each word; a camera may have sent two frames
  for (const { slot, words } of views) {
    for (const word of words) senders.set(word, (senders.get(word) ?? new Set()).add(slot));
  }
  const verdict = el(
    "div",
    el("h3", answerName(sighting)),
    given != null && el("p.name", `The answer was ${label ?? "unknown"}`),
    label != null && el("p", `${odds(confidence)} confident`),
    el("p.faint", `${count(views.length, "view")}, ${count(bytes, "byte")}`),
  );
  const teachable = id && views.some((view) => view.exact && view.words.length);
  const [style, text] = nameOf(sighting) == null ? [".primary", "Name this object"] : [".small", "Correct the name"];
  const legend = el(
    "p.faint.legend",
    "Each dot is a recovered word: ",
    el("b.common", "common"), " to two or more cameras, or a camera's ", el("b.own", "own"),
    ". A word always has the same place, which is not a place in the picture.",
    views.some((view) => view.picture) && " The pictures are for this demo: real cameras send only measurements.",
  );
  return el(
    "div.sighting",
    el(
      "div.answer",
      el("div.verdict", photo(nameOf(sighting)), verdict),
      el("ol.ranking", ranking.map(drawCandidate)),
      teachable ? button(style, text, () => teach(sighting)) : null,
    ),
    views.length
      ? el("div", el("div.views", views.map((view) => drawView(view, senders))), legend)
      : el("p.faint", "No camera answered in time."),
  );
}

function drawCandidate([name, chance]) {
  const bar = el("div.bar");
  bar.style.setProperty("--share", `${100 * chance}%`);
  return el("li", el("span.clipped", name), el("span", odds(chance)), bar);
}

function drawView({ camera, bytes, exact, words, payloads, picture }, senders) {
  const distinct = [...new Set(words)];
  const common = distinct.filter((word) => senders.get(word).size > 1);
  const own = distinct.filter((word) => senders.get(word).size === 1);
  const packets = payloads.length > 1 ? ` in ${payloads.length} parts` : "";
  return el(
    "figure.view",
    el("figcaption", el("b.clipped", camera), el(`span.state.${exact ? "good" : "warn"}`, exact ? "exact" : "inexact")),
    picture && el("img", { src: picture, alt: `What ${camera} saw` }),
    drawEye(common, own),
    el(
      "div.counts",
      el("b", `${bytes} B${packets}`),
      el("span.common", `${common.length} common`),
      el("span.own", `${own.length} own`),
    ),
  );
}

/** The vocabulary as a sunflower's head, so that a word has the same place for every camera. */
function drawEye(common, own) {
  const shape = (tag, attributes) => {
    const node = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const dot = (word) => {
    const radius = 91 * Math.sqrt(Math.min(1, (word + 0.5) / host.status.word_count));
    const angle = word * GOLDEN_ANGLE;
    return `M${(radius * Math.cos(angle)).toFixed(1)} ${(radius * Math.sin(angle)).toFixed(1)}h0`;
  };
  const eye = shape("svg", { class: "eye", viewBox: "-100 -100 200 200", "aria-hidden": true });
  eye.append(
    shape("circle", { r: 99 }),
    shape("path", { class: "own", d: own.map(dot).join("") }),
    shape("path", { class: "common", d: common.map(dot).join("") }),
  );
  return eye;
}

function teach({ id, station, time }) {
  const when = new Date(time).toLocaleTimeString();
  const help = `The words sent from ${station} at ${when} join this object, new or known. No picture
    is sent. Teach it from a few angles for the best results.`;
  const name = field("Name", { name: "name", required: true }, [...host.objects.keys()]);
  dialog("What was it?", [name, el("p.faint", help)], {
    verb: "Teach",
    async submit(form) {
      const taught = await (await post("objects/teach", { name: form.get("name"), sighting: id })).json();
      await refresh();
      document.dispatchEvent(new Event("taught"));
      toast(`Learnt ${count(taught.views, "view")} of ${taught.name}`);
    },
  });
}

export async function openSighting(id) {
  const sighting = await get(`sightings/${id}`);
  dialog(`${sighting.station}, ${new Date(sighting.time).toLocaleString()}`, drawSighting(sighting));
}
