// The site's state, asked for each second, and the parts of pages that follow it.

import { api } from "./api.js";
import { button, h, sleep, sync } from "./dom.js";

// `lost` is why the last request for it failed, if it did.
export const site = {};

export const may = (role) => [role, "admin"].includes(site.account.role);

// `work` is told whether something was `edited`. It runs then, and after any other change unless it ran
// within `seconds`. With `always` it runs at every look.
export function follow(element, work, { seconds = 0, always = false } = {}) {
  element.dataset.follows = "";
  let seen = { ...site, at: Date.now() };
  element.catchUp = async () => {
    const now = { ...site, at: Date.now() };
    const edited = now.edits !== seen.edits;
    if (!always && !edited && (now.version === seen.version || now.at < seen.at + 1000 * seconds)) return;
    if ((await work(edited)) !== false) seen = now;
  };
  return element;
}

export const catchUp = (root) => Promise.all([...root.querySelectorAll("[data-follows]")].map((each) => each.catchUp()));

async function update() {
  Object.assign(site, await api("site"), { lost: null });
  await catchUp(document);
}

// A cut cable ends no request.
const PATIENCE_MILLISECONDS = 10_000;
let looking = Promise.resolve();

// One look at a time, so that an older answer cannot overwrite a newer.
export function look() {
  return (looking = looking.then(async () => {
    try {
      await Promise.race([update(), sleep(PATIENCE_MILLISECONDS).then(() => Promise.reject(new Error("The console is not answering.")))]);
    } catch (error) {
      site.lost = error.message;
    }
    dispatchEvent(new Event("looked"));
  }));
}

// A list that follows the gallery. `load` gives up to `limit` more items after those that it is given.
export async function liveList(list, { load, keyOf, draw, step, whenEmpty, seconds = 3 }) {
  const empty = h("p.empty", whenEmpty);
  let wanted = step;
  async function fill(items = []) {
    for (let ended = false; !ended && items.length <= wanted; ) {
      const limit = Math.min(200, wanted + 1 - items.length);
      const found = await load(items, limit);
      items.push(...found);
      ended = found.length < limit;
    }
    [more.hidden, empty.hidden] = [items.length <= wanted, items.length > 0];
    sync(list, items.slice(0, wanted), keyOf, draw);
  }
  const more = button("Show more", () => {
    wanted += step;
    return fill([...list.children].map((each) => each.item));
  });
  await fill();
  // Only an edit may move what is under the pointer.
  follow(list, (edited) => (edited || !list.matches(":hover") ? fill() : false), { seconds });
  return [empty, more];
}
