// The live page: each station's newest sighting, under a few running figures.

import { ago, get, host, post, stations } from "./api.js";
import { button, el, empty, fill, odds, percent, refill } from "./dom.js";
import { answerName, drawSighting, nameOf, openSighting, photo } from "./sighting.js";

const RATE_WINDOW = 10; // polls, a second apart

export function livePage(root) {
  const figures = el("dl.card.figures");
  const list = el("div.stations");
  const recent = el("aside.card.recent");
  fill(root, figures, el("div.live", list, recent));

  const cards = new Map();
  const samples = [];
  let stream = null;
  // Only cards in view are drawn, which keeps a hundred busy stations cheap.
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) target.setVisible(isIntersecting);
  });

  function card(name) {
    if (!cards.has(name)) watcher.observe(cards.set(name, stationCard(name)).get(name));
    return cards.get(name);
  }

  // A hidden tab gives up its stream: browsers allow only six connections to a host.
  function listen() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource("api/live");
    stream.addEventListener("sighting", ({ data }) => {
      const sighting = JSON.parse(data);
      card(sighting.station).show(sighting);
    });
  }
  document.addEventListener("visibilitychange", listen);

  return {
    update() {
      if (!stream || stream.readyState === EventSource.CLOSED) listen();
      const names = stations();
      refill(list, names, () => (names.length ? names.map(card) : noStations()));
      for (const name of names) card(name).update();
      fill(figures, drawFigures(samples));
      get("sightings?limit=9").then(({ sightings }) => drawRecent(recent, sightings), () => {});
    },
    leave() {
      stream?.close();
      watcher.disconnect();
      document.removeEventListener("visibilitychange", listen);
    },
  };
}

function stationCard(station) {
  const age = el("span.faint");
  const health = el("span");
  const body = el("div", empty("Nothing seen yet", "Put an object before the cameras, or trigger them."));
  const trigger = button(".small", "Trigger", () => post("trigger", { station }));
  const bar = el("div.toolbar", el("h2.name", station), age, health, trigger);
  let [newest, drawn, visible, pressed] = [null, null, false, false];

  function draw() {
    if (newest) age.textContent = ago(newest.time);
    if (visible && !pressed && newest !== drawn) fill(body, drawSighting((drawn = newest)));
  }
  // Between press and release the sighting holds still, so a click lands on the one that was meant.
  body.onpointerdown = () => (pressed = true);
  body.onpointerup = body.onpointerleave = () => setTimeout(() => (pressed = false));

  return Object.assign(el("section.card.station", { ariaLabel: station }, bar, body), {
    show: (sighting) => draw((newest = sighting)),
    setVisible: (now) => draw((visible = now)),
    update() {
      const cameras = host.cameras.filter((camera) => camera.station === station);
      const up = cameras.filter((camera) => camera.up).length;
      health.className = `state ${up === cameras.length ? "good" : up ? "warn" : "bad"}`;
      health.textContent = `${up} of ${cameras.length} up`;
      draw();
    },
  });
}

function noStations() {
  const add = el("a.button.primary", { href: "#cameras" }, "Add a camera");
  const text = "Cameras that watch the same spot form a station. Its answers will appear here.";
  return el("div.card", empty("No cameras yet", text, add));
}

function drawFigures(samples) {
  const { totals, objects, time } = host.status;
  if (totals.sightings < samples.at(-1)?.sightings) samples.length = 0; // the host has restarted
  samples.push({ at: Date.parse(time), sightings: totals.sightings });
  if (samples.length > RATE_WINDOW) samples.shift();
  const [first, last] = [samples[0], samples.at(-1)];
  const rate = (60000 * (last.sightings - first.sightings)) / (last.at - first.at);
  return [
    ["bytes a view", totals.views ? (totals.payload_bytes / totals.views).toFixed(1) : "–"],
    ["recovered exactly", totals.views ? percent(totals.exact_views / totals.views) : "–"],
    ["cameras up", `${host.cameras.filter((camera) => camera.up).length} of ${host.cameras.length}`],
    ["sightings a minute", Number.isFinite(rate) ? Math.round(rate).toLocaleString() : "–"],
    ["objects known", objects.toLocaleString()],
  ].map(([title, value]) => el("div", el("dt.faint", title), el("dd", value)));
}

function drawRecent(node, sightings) {
  const row = (sighting) => {
    const place = `${new Date(sighting.time).toLocaleTimeString()} · ${sighting.station}`;
    const content = [
      photo(nameOf(sighting)),
      el("span.lines", el("span.clipped", answerName(sighting)), el("span.faint.clipped", place)),
      sighting.given == null && sighting.label != null && el("span.faint", odds(sighting.confidence)),
    ];
    return el("li", button("", content, () => openSighting(sighting.id)));
  };
  refill(node, sightings.map(({ id, given }) => [id, given]), () => [
    el("h2", "Recent"),
    sightings.length ? el("ol", sightings.map(row)) : el("p.faint", "No sightings yet."),
  ]);
}
