// Building blocks. Strings only ever become text nodes, so no name can be read as markup.

/** `el("p.faint", {title: "…"}, "text", child)`; the properties are optional. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** Refill `node` only if `key` has changed, so that a click or a selection in it survives. */
export function refill(node, key, build) {
  const text = JSON.stringify(key);
  if (node.shownKey !== text) fill(node, build());
  node.shownKey = text;
}

/** A button that reports what its action throws. */
export function button(selector, text, action, properties = {}) {
  const onclick = () => reporting(action);
  return el(`button${selector}`, { type: "button", onclick, ...properties }, text);
}

export async function reporting(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message, "p.problem");
  }
}

export function toast(text, selector = "p") {
  const node = el(selector, text);
  document.getElementById("toasts").append(node);
  setTimeout(() => node.remove(), selector === "p" ? 3000 : 8000);
}

export function field(title, properties, suggestions) {
  const input = el("input", { autocomplete: "off", ...properties });
  if (!suggestions) return el("label", title, input);
  const id = `list-${Math.random()}`;
  input.setAttribute("list", id);
  const options = suggestions.map((value) => el("option", { value }));
  return el("label", title, input, el("datalist", { id }, options));
}

/** A modal form. If `submit` throws, it stays open and shows why. */
export function dialog(title, body, { verb, submit, danger } = {}) {
  const problem = el("p.problem", { hidden: true, role: "alert" });
  const confirm = submit && el(danger ? "button.primary.danger" : "button.primary", verb);
  const close = button("", submit ? "Cancel" : "Close", () => box.close());
  const form = el("form", el("h2.name", title), body, problem, el("footer", close, confirm));
  const box = el("dialog", { onclose: () => box.remove(), ariaLabel: title }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    Object.assign(confirm, { disabled: true, textContent: "Working…" });
    try {
      await submit(new FormData(form));
      box.close();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
      Object.assign(confirm, { disabled: false, textContent: verb });
    }
  };
  document.body.append(box);
  box.showModal();
  return box;
}

export function empty(title, text, action) {
  const icon = el("img", { src: "static/icon.svg", alt: "" });
  return el("div.empty", icon, el("h3", title), el("p", text), action);
}

/** A table's head, and a maker of rows whose cells carry their titles for narrow screens. */
export function columns(...titles) {
  const cell = (content, index) => {
    const node = el("td", content);
    if (titles[index]) node.dataset.title = titles[index];
    return node;
  };
  return {
    head: () => el("thead", el("tr", titles.map((title) => el("th", title)))),
    cells: (...contents) => contents.map(cell),
  };
}

export const percent = (share) => `${(100 * share).toFixed(share > 0.9995 || share < 0.0005 ? 0 : 1)}%`;
export const odds = (chance) => (chance > 0.999 ? ">99.9%" : chance < 0.001 ? "<0.1%" : percent(chance));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
