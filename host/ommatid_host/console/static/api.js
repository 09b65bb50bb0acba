// Requests to the host, and what every page needs to know of it.

/** Refreshed each second by main.js. `skew` is the host's clock less ours, in milliseconds. */
export const host = { status: null, cameras: [], objects: new Map(), skew: 0 };

export async function request(method, path, body) {
  const options = { method, body };
  if (body && !(body instanceof FormData)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "content-type": "application/json" } });
  }
  if (method === "GET") options.signal = AbortSignal.timeout(15000);
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the host does not answer");
  });
  if (response.ok) return response;
  const { error = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { status: response.status });
}

export const get = async (path) => (await request("GET", path)).json();
export const post = (path, body) => request("POST", path, body);
export const remove = (path, name) => request("DELETE", `${path}?${new URLSearchParams({ name })}`);

export async function refresh() {
  const [status, cameras] = await Promise.all([get("status"), get("cameras")]);
  if (status.model !== host.status?.model) {
    host.objects = new Map((await get("objects")).map(({ name, photo }) => [name, photo]));
  }
  Object.assign(host, { status, cameras, skew: Date.parse(status.time) - Date.now() });
}

export const stations = () => [...new Set(host.cameras.map((camera) => camera.station))].sort(byName);
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export function ago(time) {
  const seconds = (Date.now() + host.skew - Date.parse(time)) / 1000;
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [];
  return unit ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
}
