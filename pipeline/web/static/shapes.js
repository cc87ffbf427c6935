// Drawing a camera's zones and privacy masks.

import { api } from "./api.js";
import { pictureOf } from "./cameras.js";
import { button, field, h, redrawn } from "./dom.js";
import { follow } from "./site.js";

// JSON is YAML too, and quotes any name safely. On one line, each key fits any indentation.
function asYaml({ zones, privacy_masks: masks }) {
  const flow = (corners) => JSON.stringify(corners).replaceAll(",", ", ");
  return `zones: {${Object.entries(zones).map(([name, corners]) => `${JSON.stringify(name)}: ${flow(corners)}`).join(", ")}}\nprivacy_masks: ${flow(masks)}`;
}

function paint(canvas, image, crop, { zones, privacy_masks: masks, corners }) {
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
  const [left, top, right, bottom] = crop;
  if (right - left < 1 || bottom - top < 1) shape([[left, top], [right, top], [right, bottom], [left, bottom]], "#7dff9a", "#0000", "crop");
  masks.forEach((points, place) => shape(points, "#fff", "#000", `mask ${place + 1}`));
  Object.entries(zones).forEach(([name, points]) => shape(points, "#4dd0ff", "#4dd0ff33", name));
  shape(corners, "#ffd54d", "#ffd54d33");
}

function effect({ edited, problem, in_effect: inEffect, run, file }) {
  if (edited) return h("p.dim", "These changes are not applied yet. They are kept while this tab is open.");
  if (inEffect && !problem) return h("p.good", "These shapes are in effect.");
  if (problem) return h("p.bad", `The settings were refused, and the run keeps its earlier ones. ${problem}`);
  return h("p.dim", run === "running" ? `Saved in ${file}, but not in effect yet. A worker on another machine needs its own copy of the file.` : `Saved in ${file}. They take effect with the next run.`);
}

export async function draw(name) {
  const path = `cameras/shapes?${new URLSearchParams({ name })}`;
  let saved = await api(path);
  const image = h("img", { src: pictureOf(name, true) });
  await image.decode().catch(() => Promise.reject(new Error("There is no picture from this camera to draw on.")));
  const canvas = h("canvas", { width: image.naturalWidth, height: image.naturalHeight, role: "img", ariaLabel: `The view of ${name}, with its shapes` });
  const [yaml, list] = [h("textarea.code", { readOnly: true, rows: 3, ariaLabel: "YAML" }), h("div.row")];
  const zoneName = field("Zone's name", { placeholder: "door" });
  const shapesOf = ({ zones, privacy_masks }) => structuredClone({ zones, privacy_masks });
  const asSaved = () => ({ ...shapesOf(saved), corners: [] });
  const stored = `shapes ${name}`;
  let draft = JSON.parse(sessionStorage.getItem(stored)) ?? asSaved();
  let state = redrawn(null, saved, effect);

  const isEdited = () => JSON.stringify(draft) !== JSON.stringify(asSaved());
  const showEffect = () => (state = redrawn(state, { ...saved, edited: isEdited() }, effect));
  const change = (words, work, classes) => button(words, async () => show(await work()), classes);
  function show() {
    paint(canvas, image, saved.crop, draft);
    yaml.value = asYaml(draft);
    const zones = Object.keys(draft.zones).map((zone) => change(`Delete zone ${zone}`, () => delete draft.zones[zone]));
    list.replaceChildren(...zones, ...draft.privacy_masks.map((_, place) => change(`Delete mask ${place + 1}`, () => draft.privacy_masks.splice(place, 1))));
    if (isEdited()) sessionStorage.setItem(stored, JSON.stringify(draft));
    else sessionStorage.removeItem(stored);
    showEffect();
  }
  function finished() {
    if (draft.corners.length < 3) throw new Error("Click at least three corners on the picture first.");
    return draft.corners.splice(0);
  }
  function addZone() {
    let zone = zoneName.control.value.trim();
    if (Object.hasOwn(draft.zones, zone)) throw new Error(`There is a zone '${zone}' already. Give this one another name, or delete that one.`);
    for (let number = 1; !zone || Object.hasOwn(draft.zones, zone); number++) zone = `zone${number}`;
    draft.zones = { ...draft.zones, [zone]: finished() };
    zoneName.control.value = "";
  }
  async function apply() {
    if (draft.corners.length) throw new Error("One shape is unfinished. Add it as a zone or a mask, or undo its corners.");
    saved = await api(path, "PUT", shapesOf(draft));
    draft = asSaved();
  }
  async function update() {
    const [before, fresh] = [saved, await api(path)];
    if (saved !== before) return;
    const untouched = !isEdited();
    saved = fresh;
    if (untouched && isEdited()) show((draft = asSaved()));
    showEffect();
  }
  canvas.onclick = (event) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const snapped = (share) => (share < 0.015 ? 0 : share > 0.985 ? 1 : Number(share.toFixed(3)));
    draft.corners.push([(event.clientX - left) / width, (event.clientY - top) / height].map(snapped));
    show();
  };
  show();
  const byHand = "put these two lines under the camera in the settings, indented like its source and in place of any such keys. Then send the run SIGHUP.";
  return h(
    "section",
    h("h1", `Zones and masks: ${name}`),
    h("p.dim", "Click the corners of a shape, and then add it as a zone or a privacy mask."),
    canvas,
    h("div.row", zoneName, change("Add zone", addZone), change("Add privacy mask", () => draft.privacy_masks.push(finished())), change("Undo corner", () => draft.corners.pop())),
    list,
    h("div.row", saved.file && change(`Apply to ${saved.file}`, apply, ".main"), change("Discard changes", () => (draft = asSaved()))),
    follow(h("div", { ariaLive: "polite" }, state), update, { always: true }),
    h("p.dim", saved.file ? `Or ${byHand}` : `This console was started without --cameras, so ${byHand}`),
    yaml,
  );
}
