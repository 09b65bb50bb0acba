// The objects page: what the model knows.

import { byName, host, post, refresh, remove } from "./api.js";
import { button, count, dialog, el, empty, field, fill, refill, toast } from "./dom.js";
import { photo } from "./sighting.js";

export function objectsPage(root) {
  const title = el("h1");
  const search = el("input", { type: "search", placeholder: "Search", ariaLabel: "Search", oninput: update });
  const body = el("div");
  fill(root, el("div.toolbar", title, search, button(".primary", "Enrol from photos", enrol)), body);

  function update() {
    const wanted = search.value.trim().toLowerCase();
    title.textContent = count(host.objects.size, "object");
    refill(body, [host.status.model, wanted], () => {
      const names = [...host.objects.keys()].filter((name) => name.toLowerCase().includes(wanted));
      if (names.length) return el("div.objects", names.sort(byName).map(drawObject));
      const advice = "Enrol one from photos, or show it to the cameras and name it on the Live page.";
      return el("div.card", empty(wanted ? "No object has such a name" : "No objects yet", advice));
    });
  }
  return { update };
}

function drawObject(name) {
  return el(
    "article.card.object",
    photo(name),
    el("b.name", name),
    el("div.actions", button(".small", "Rename", () => rename(name)), button(".small", "Remove", () => confirmRemoval(name))),
  );
}

function enrol() {
  const fields = [
    field("Name", { name: "name", required: true }, [...host.objects.keys()]),
    field("Photos", { name: "photos", type: "file", accept: "image/*,.heic", multiple: true, required: true }),
    el("p.faint", "About ten from all sides, on a plain background, work well. At most 100 photos and 256 MB at a time."),
  ];
  dialog("Enrol an object", fields, {
    verb: "Enrol",
    async submit(form) {
      const { name } = await (await post("objects", form)).json();
      await refresh();
      toast(`Enrolled ${name}`);
    },
  });
}

function rename(name) {
  dialog(`Rename ${name}`, field("New name", { name: "to", value: name, required: true }), {
    verb: "Rename",
    submit: (form) => post("objects/rename", { name, to: form.get("to") }).then(refresh),
  });
}

function confirmRemoval(name) {
  dialog(`Remove ${name}?`, el("p", "It is no longer recognised, until `ommatid objects restore` brings it back. Past sightings stay in the history."), {
    verb: "Remove",
    danger: true,
    submit: () => remove("objects", name).then(refresh),
  });
}
