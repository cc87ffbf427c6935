// What all pages share. Text only ever becomes text nodes, so no name can turn into markup.

export function h(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) Object.assign(element, part);
    else if (part || part === 0) element.append(part);
  }
  return element;
}

export function notice(text, good = false) {
  Object.assign(document.querySelector("#notice"), { textContent: text, hidden: !text, className: good ? "good" : "bad" });
}

export async function call(path, method = "GET", body = undefined) {
  const json = body?.constructor === Object;
  const headers = json ? { "content-type": "application/json" } : {};
  const response = await fetch(path, { method, headers, body: json ? JSON.stringify(body) : body });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const { detail, choices, conflicts } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(Array.isArray(detail) ? `${detail[0].loc.at(-1)}: ${detail[0].msg}` : detail), { choices, conflicts });
}

export const api = async (path, ...rest) => (await call(`/api/${path}`, ...rest)).json();

// Posts an edit, and asks before it overrules an earlier decision.
export async function decide(path, body) {
  try {
    return await api(path, "POST", body);
  } catch (error) {
    if (!error.conflicts) throw error;
    const choices = h("div.row", h("button", { value: "overrule" }, "Overrule it"), h("button", "Cancel"));
    if (!(await ask(error.message, choices))) throw new Error("Nothing was changed.");
    return api(path, "POST", { ...body, overrule: true });
  }
}

// Posts photos or clips, and asks who is meant in each one that shows several people.
export async function upload(path, data) {
  try {
    return await api(path, "POST", data);
  } catch (error) {
    if (!error.choices) throw error;
    const pick = await choose(error.message, error.choices);
    if (!pick) throw new Error("Nobody was picked.");
    data.append("pick", pick);
    return upload(path, data);
  }
}

function choose(question, choices) {
  const option = ({ pick, picture }) => h("button", { value: pick }, h("img.crop", { alt: `Number ${pick}`, src: `data:image/jpeg;base64,${picture}` }));
  return ask(question, h("div.row", choices.map(option)), h("button", "Cancel"));
}

// Gives the value of the button that was pressed.
export function ask(question, ...parts) {
  const dialog = h("dialog.card", h("form", { method: "dialog" }, h("p", question), parts));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

// A handler that shows its failure, and holds its button down meanwhile.
export const action = (work) => async (event) => {
  event.preventDefault();
  const button = event.submitter ?? event.currentTarget;
  button.disabled = true;
  notice("");
  try {
    await work(event);
  } catch (error) {
    notice(error.message);
  }
  button.disabled = false;
};

export const button = (text, work, classes = "") => h(`button${classes}`, { type: "button", onclick: action(work) }, text);

export const field = (text, properties) => h("label", text, h("input", properties));

// Repeats while the element is on the page and the tab is in front.
export async function whileShown(element, milliseconds, work) {
  let failed = false;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!element.isConnected) return;
    if (document.hidden) continue;
    try {
      await work();
      if (failed) notice("");
      failed = false;
    } catch (error) {
      failed = true;
      notice(`This page is not up to date: ${error.message}`);
    }
  }
}

// `load` adds a page and says whether there may be another.
export async function moreButton(load) {
  const more = button("Show more", async () => (more.hidden = !(await load())));
  more.hidden = !(await load());
  return more;
}

// Footage without a start counts from 1970, and is shown as time elapsed.
export function when(iso) {
  const moment = new Date(iso);
  if (moment.getUTCFullYear() === 1970) return iso.slice(11, 21);
  return moment.toDateString() === new Date().toDateString() ? moment.toLocaleTimeString() : moment.toLocaleString();
}

export function duration(seconds) {
  if (seconds === null) return "";
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, size]) => seconds >= 2 * size || size === 1);
  return `${(seconds / size).toFixed(1)} ${unit}`;
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

// No match is certain, so 100% is never shown.
export const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;

export const title = (identity, name) => (identity ? `Person ${identity}${name ? `: ${name}` : ""}` : "Undecided track");

export const personLink = (identity, name) => h(identity ? "a" : "span", identity && { href: `#person/${identity}` }, h("strong", title(identity, name)));

export const picture = (sighting, kind = "picture") =>
  h(kind === "picture" ? "img.crop" : "img.energy", { loading: "lazy", alt: kind, src: `/api/sightings/${encodeURIComponent(sighting)}/${kind}` });

export const caption = (place) => (place.camera ? [place.camera, h("br"), when(place.start ?? place.time)] : "enrolled");

export const figure = (place) =>
  h("figure", h("a", { href: `#search/${encodeURIComponent(place.sighting)}`, title: "Search with this sighting" }, picture(place.sighting)), h("figcaption", caption(place)));
