// Each camera's view and health.

import { api } from "./api.js";
import { h, inSight, redrawn, sleep, sync } from "./dom.js";
import { follow, may, site } from "./site.js";
import { capital } from "./words.js";

const PREVIEW_MILLISECONDS = 250;

export const pictureOf = (name, whole = false) => `/api/cameras/picture?${new URLSearchParams({ name, whole, at: Date.now() })}`;

function health(camera) {
  if (camera.lost) return h("p.bad", "Unknown, since the console does not answer");
  if (!camera.state) return h("p.dim", "Not live");
  if (camera.state !== "online") return h("p.bad", camera.state === "stopped" ? "Stopped: nothing is reading it" : capital(camera.state));
  const facts = `${camera.fps} fps · ${camera.in_view} in view · ${camera.frame_age_seconds} s behind · ${camera.dropped} dropped`;
  return h("p", h("span.good", "Online"), h("span.dim", ` · ${facts}${camera.live ? "" : " · a stored picture, since another process reads it"}`));
}

function tile({ name, moving, still }) {
  const image = h("img", { loading: "lazy", alt: `The view of ${name}`, onerror: () => (image.hidden = true), onload: () => (image.hidden = false) });
  if (moving || still) image.src = pictureOf(name);
  const link = may("admin") && [" · ", h("a", { href: `#draw/${encodeURIComponent(name)}` }, "Zones and masks")];
  return h("article.card", { image }, h("div.preview", (moving || still) && image), h("p", h("strong", name), link));
}

export async function cameras() {
  const list = h("div.grid");
  let known = [];
  function show() {
    const views = known.map(({ name, live, state }) => ({ name, moving: !site.lost && live && state === "online", still: !site.lost && (!state || state === "online") }));
    sync(list, views, (each) => each.name, tile);
    known.forEach((camera, place) => {
      const card = list.children[place];
      card.health = redrawn(card.health, { ...camera, lost: Boolean(site.lost) }, health);
      if (!card.health.parentNode) card.append(card.health);
    });
  }
  const update = async () => show((known = (await api("cameras")).cameras));
  async function preview() {
    do {
      await sleep(PREVIEW_MILLISECONDS);
      if (site.lost) show();
      for (const { item, image } of document.hidden ? [] : list.children) {
        if (item.moving && image.complete && inSight(image.parentNode)) image.src = pictureOf(item.name);
      }
    } while (list.isConnected);
  }
  await update();
  preview();
  return h("section", h("h1", "Cameras"), follow(list, update, { always: true }));
}
