// The cameras page: each camera's health, and what can be asked of it.

import { ago, byName, host, post, refresh, remove, stations } from "./api.js";
import { button, columns, dialog, el, empty, field, fill, percent, refill, toast } from "./dom.js";

const TABLE = columns("Camera", "Station", "State", "Last heard", "Views", "Loss", "Signal", "Airtime", "Profile", "");

export function camerasPage(root) {
  const card = el("div.card");
  const body = el("tbody");
  const rows = new Map();
  fill(root, el("div.toolbar", el("h1", "Cameras"), button(".primary", "Add camera", add)), card);

  return {
    update() {
      const cameras = host.cameras.toSorted((a, b) => byName(a.station, b.station) || a.slot - b.slot);
      for (const camera of cameras) {
        if (!rows.has(camera.name)) rows.set(camera.name, el("tr", TABLE.cells(...Array(10).fill(null))));
        drawRow(rows.get(camera.name), camera);
      }
      const names = cameras.map((camera) => camera.name);
      refill(card, names, () =>
        names.length
          ? el("table", TABLE.head(), fill(body, names.map((name) => rows.get(name))))
          : empty("No cameras yet", "Adding one gives it a radio address and a key of its own."),
      );
    },
  };
}

function drawRow(row, camera) {
  const { name, station, slot, up, findings, last_heard: heard, rssi, push, snapshots } = camera;
  const set = (index, key, build = () => key) => refill(row.cells[index], key, build);
  set(0, name, () => el("b.name", name));
  set(1, [station, slot], () => [el("span.name", station), el("span.faint", ` slot ${slot}`)]);
  set(2, [up, !heard, findings], () => [
    up ? el("span.state.good", "Up") : heard ? el("span.state.bad", "Down") : el("span.state", "Not heard"),
    ...findings.map((finding) => el("p.finding.warn", finding)),
  ]);
  set(3, heard ? ago(heard) : "never");
  set(4, camera.views.toLocaleString());
  set(5, heard ? percent(camera.loss) : "–");
  set(6, rssi == null ? "–" : `${Math.round(rssi)} dBm`);
  set(7, `${camera.airtime.toFixed(2)} s`);
  const profile = push != null ? `sending, ${percent(push)}` : !heard ? "–" : camera.profile_current ? "current" : "outdated";
  set(8, profile, () => el(profile === "outdated" ? "span.warn" : "span", profile));
  set(9, [up, snapshots, station], () =>
    el(
      "div.actions",
      button(".small", "Trigger", () => trigger(station), { disabled: !up }),
      button(".small", "Snapshot", () => snapshot(name), {
        disabled: !(up && snapshots),
        title: snapshots ? "" : "Pictures leave a camera only if its own config has snapshots = true",
      }),
      button(".small", "Push profile", () => post("cameras/push", { name }), { disabled: !up }),
      button(".small", "Remove", () => confirmRemoval(name)),
    ),
  );
}

async function trigger(station) {
  await post("trigger", { station });
  toast(`Triggered ${station}`);
}

async function snapshot(name) {
  const frame = el("div", el("p.faint", "The picture is coming over the radio…"));
  const box = dialog(`What ${name} sees`, frame);
  try {
    const src = URL.createObjectURL(await (await post("cameras/snapshot", { name })).blob());
    fill(frame, el("img.snapshot", { src, alt: "Snapshot with the crop box" }));
    box.addEventListener("close", () => URL.revokeObjectURL(src));
  } catch (error) {
    fill(frame, el("p.problem", error.message));
  }
}

function add() {
  const fields = [
    field("Name", { name: "name", required: true, placeholder: "door-left" }),
    field("Station", { name: "station", required: true, placeholder: "door" }, stations()),
    el("label", el("input", { type: "checkbox", name: "snapshots" }), "Allow snapshots for aiming"),
  ];
  dialog("Add a camera", fields, {
    verb: "Add",
    async submit(form) {
      const body = { ...Object.fromEntries(form), snapshots: form.has("snapshots") };
      offerConfig(await (await post("cameras", body)).json());
    },
  });
}

function offerConfig({ name, config }) {
  const href = URL.createObjectURL(new Blob([config], { type: "application/toml" }));
  dialog(`Set up ${name}`, [
    el("p", "Its config holds its secret key. Copy the file to the camera, and there run:"),
    el("pre", "ommatid-node run camera.toml"),
    el("p", el("a.button.primary", { href, download: "camera.toml" }, "Download camera.toml")),
    el("p.faint", "The console offers it only this once. A copy stays in the site's folder."),
  ]);
}

function confirmRemoval(name) {
  dialog(`Remove ${name}?`, el("p", "Its key is deleted, so it would need a new config to join again."), {
    verb: "Remove",
    danger: true,
    submit: () => remove("cameras", name).then(refresh),
  });
}
