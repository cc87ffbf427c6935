// Building pages. Text only ever becomes text nodes, so no name can turn into markup.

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

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const once = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

// It floats over the page, so nothing moves when it comes.
export function notice(text, good = false, ...buttons) {
  const close = h("button.quiet", { onclick: () => notice("") }, "Dismiss");
  document.querySelector("#notice").replaceChildren(text ? h(`div.card.${good ? "good" : "bad"}`, h("span", text), buttons, close) : "");
}

// A handler that shows its failure, and takes no second press meanwhile.
export const action = (work) => async (event) => {
  event.preventDefault();
  const pressed = event.submitter ?? event.currentTarget;
  if (pressed.ariaBusy) return;
  pressed.ariaBusy = "true";
  notice("");
  try {
    await work(event);
  } catch (error) {
    notice(error.message);
  }
  pressed.ariaBusy = null;
};

export const button = (text, work, classes = "", properties = {}) => h(`button${classes}`, { type: "button", onclick: action(work) }, properties, text);

export const form = (classes, work, ...parts) => h(`form${classes}`, { onsubmit: action((event) => work(new FormData(event.target))) }, parts);

export const field = (text, properties) => h("label", text, h("input", properties));

// Each option is a value, or a value and its words.
export function choice(text, name, options, chosen = "") {
  const option = (value, words = value) => h("option", { value, selected: value === chosen }, words);
  return h("label", text, h("select", { name, ariaLabel: text }, options.map((each) => option(...[each].flat()))));
}

export const filled = (data) => new URLSearchParams([...data].filter(([, value]) => value && typeof value === "string"));

export function table(headings, rows) {
  const head = h("thead", h("tr", headings.map((each) => h("th", each))));
  return h("div.card.scrolls", { tabIndex: 0 }, h("table", head, rows instanceof Node ? rows : h("tbody", rows.map(row))));
}

export const row = (cells) => h("tr", cells.map((cell) => h("td", cell)));

export function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Draws an element again if its item has changed, and leaves the keyboard where it was.
export function redrawn(old, item, draw) {
  const drawnFrom = JSON.stringify(item);
  if (old?.drawnFrom === drawnFrom) return old;
  const fresh = Object.assign(draw(item), { item, drawnFrom });
  const stops = (element) => [element, ...element.querySelectorAll("a, button, input")];
  const place = old ? stops(old).indexOf(document.activeElement) : -1;
  old?.replaceWith(fresh);
  if (place >= 0) (stops(fresh)[place] ?? fresh).focus({ preventScroll: true });
  return fresh;
}

// Makes a list's children those of these items, and touches only what has changed.
export function sync(list, items, keyOf, draw) {
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  for (const child of [...list.children]) if (!child.item || !wanted.has(keyOf(child.item))) child.remove();
  const shown = new Map([...list.children].map((child) => [keyOf(child.item), child]));
  [...wanted].forEach(([key, item], place) => {
    const child = redrawn(shown.get(key), item, draw);
    if (list.children[place] !== child) list.insertBefore(child, list.children[place] ?? null);
  });
}
