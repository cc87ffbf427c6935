import { api, button, field, h, when, whileShown } from "./common.js";

const pictureOf = (name, whole = false) => `/api/cameras/picture?${new URLSearchParams({ name, whole, at: Date.now() })}`;

function health(camera) {
  const last = camera.last_event;
  if (!camera.live) return h("span.dim", last ? `Reported ${last.type.replace("camera_", "")} at ${when(last.time)}` : "Not live");
  if (camera.state !== "online") return h("span.bad", camera.state);
  const facts = `${camera.fps} fps · ${camera.in_view} in view · ${camera.frame_age_seconds} s behind · ${camera.dropped} dropped`;
  return h("span", h("span.good", "Online"), h("span.dim", ` · ${facts}`));
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

export async function cameras() {
  const tiles = new Map();
  const list = h("div.grid");
  const update = async () => {
    for (const camera of (await api("cameras")).cameras) {
      if (!tiles.has(camera.name)) {
        const tile = { image: h("img.preview", { loading: "lazy", alt: "", src: pictureOf(camera.name) }), state: h("p") };
        const link = h("a", { href: `#draw/${encodeURIComponent(camera.name)}` }, "Zones and masks");
        list.append(h("article.card", tile.image, h("p", h("strong", camera.name), " · ", link), tile.state));
        tiles.set(camera.name, tile);
      }
      const tile = Object.assign(tiles.get(camera.name), { online: camera.state === "online" });
      if (camera.live && !tile.online) tile.image.removeAttribute("src");
      tile.state.replaceChildren(health(camera));
    }
  };
  await update();
  whileShown(list, 1500, update);
  whileShown(list, 250, async () => {
    for (const [name, { image, online }] of tiles) {
      if (online && image.complete && inSight(image)) image.src = pictureOf(name);
    }
  });
  return h("section", h("h1", "Cameras"), list);
}

// JSON is YAML too, and quotes any name safely.
function asYaml(name, zones, masks) {
  const flow = (value) => JSON.stringify(value).replaceAll("],[", "], [").replace(/(\d),/g, "$1, ");
  const lines = ["cameras:", `  ${JSON.stringify(name)}:`];
  if (zones.size) lines.push("    zones:", ...[...zones].map(([zone, corners]) => `      ${JSON.stringify(zone)}: ${flow(corners)}`));
  if (masks.length) lines.push("    privacy_masks:", ...masks.map((corners) => `      - ${flow(corners)}`));
  return lines.join("\n");
}

export async function draw(name) {
  const camera = (await api("cameras")).cameras.find((each) => each.name === name);
  if (!camera) throw new Error("There is no such camera.");
  const image = h("img", { src: pictureOf(name, true) });
  await image.decode().catch(() => Promise.reject(new Error("There is no picture from this camera to draw on.")));
  const canvas = h("canvas", { width: image.naturalWidth, height: image.naturalHeight });
  const yaml = h("textarea", { readOnly: true, rows: 8, ariaLabel: "YAML" });
  const zoneName = field("Zone's name", { placeholder: "door" });
  const zones = new Map(Object.entries(camera.zones));
  const masks = [...camera.privacy_masks];
  let corners = [];

  function paint() {
    const pen = canvas.getContext("2d");
    const shape = (points, stroke, fill, label = "") => {
      const pixels = points.map(([x, y]) => [x * canvas.width, y * canvas.height]);
      Object.assign(pen, { strokeStyle: stroke, fillStyle: fill, lineWidth: 3, font: "bold 22px system-ui" });
      pen.beginPath();
      pixels.forEach((point) => pen.lineTo(...point));
      pen.closePath();
      pen.fill();
      pen.stroke();
      pen.fillStyle = stroke;
      pixels.forEach(([x, y]) => pen.fillRect(x - 4, y - 4, 8, 8));
      if (label) pen.fillText(label, pixels[0][0] + 10, pixels[0][1] + 26);
    };
    pen.drawImage(image, 0, 0);
    masks.forEach((points) => shape(points, "#fff", "#000"));
    zones.forEach((points, zone) => shape(points, "#4dd0ff", "#4dd0ff33", zone));
    shape(corners, "#ffd54d", "#ffd54d33");
    yaml.value = asYaml(name, zones, masks);
  }
  const change = (text, work) => button(text, () => paint(work()));
  const finished = () => {
    if (corners.length < 3) throw new Error("Click at least three corners on the picture first.");
    return corners.splice(0);
  };
  canvas.onclick = (event) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const snapped = (share) => (share < 0.015 ? 0 : share > 0.985 ? 1 : Number(share.toFixed(3)));
    corners.push([(event.clientX - left) / width, (event.clientY - top) / height].map(snapped));
    paint();
  };
  paint();
  return h(
    "section",
    h("h1", `Zones and masks: ${name}`),
    h("p.dim", "Click the corners of a shape, and then add it as a zone or a privacy mask."),
    canvas,
    h(
      "div.row",
      zoneName,
      change("Add zone", () => zones.set(zoneName.control.value.trim() || `zone${zones.size + 1}`, finished())),
      change("Add privacy mask", () => masks.push(finished())),
      change("Undo corner", () => corners.pop()),
      change("Clear all", () => [zones.clear(), masks.splice(0), (corners = [])]),
    ),
    h("p.dim", "Put these keys in the camera's settings, and then send the run SIGHUP or start it again."),
    yaml,
  );
}
