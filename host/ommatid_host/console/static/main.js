// Chooses the page, and keeps it supplied with the host's state.
// A page is a function of its root element that returns {update, leave}.

import { host, post, refresh } from "./api.js";
import { camerasPage } from "./cameras.js";
import { dialog, el, field, fill, refill } from "./dom.js";
import { historyPage } from "./history.js";
import { livePage } from "./live.js";
import { objectsPage } from "./objects.js";

const PAGES = new Map([
  ["#live", livePage],
  ["#cameras", camerasPage],
  ["#objects", objectsPage],
  ["#history", historyPage],
]);
const byId = (id) => document.getElementById(id);
let page = null;

function open() {
  const hash = PAGES.has(location.hash) ? location.hash : "#live";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === hash ? "page" : null;
  }
  page?.leave?.();
  page = host.status && PAGES.get(hash)(fill(byId("page")));
  page?.update?.();
}

function showState(text, tone, problems) {
  Object.assign(byId("connection"), { textContent: text, className: `state ${tone}` });
  document.body.classList.toggle("offline", tone === "bad");
  refill(byId("problems"), problems, () => problems.map((problem) => el("p.problem", problem)));
}

function signIn() {
  const help = "It is in the file console.token in the site's folder, unless OMMATID_TOKEN was set.";
  const box = dialog(
    "This console needs its token",
    [field("Token", { name: "token", type: "password", required: true }), el("p.faint", help)],
    { verb: "Sign in", submit: (form) => post("login", Object.fromEntries(form)) },
  );
  return new Promise((resolve) => box.addEventListener("close", resolve));
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (error.status !== 401) return showState("Offline", "bad", [`${error.message}. Trying again…`]);
    showState("Signed out", "bad", []);
    return signIn();
  }
  const { note, problems } = host.status;
  showState(problems.length ? "Needs attention" : "Live", problems.length ? "warn" : "good", problems);
  Object.assign(byId("note"), { hidden: !note, textContent: note });
  if (page) page.update?.();
  else open();
}

addEventListener("hashchange", open);
open();
for (;;) {
  if (!document.hidden || !page) await poll().catch(reportError);
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
