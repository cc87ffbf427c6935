// Pictures of sightings.

import { ask, cancel } from "./dialogs.js";
import { button, h } from "./dom.js";
import { playButton } from "./player.js";
import { fromTo, when } from "./words.js";

export function picture(sighting, alt = "", kind = "picture") {
  const image = h(kind === "picture" ? "img.crop" : "img.energy", { loading: "lazy", alt, src: `/api/sightings/${encodeURIComponent(sighting)}/${kind}` });
  image.dataset.sighting = sighting;
  return image;
}

export const searchLink = (sighting, words) => h("a", { href: `#search/${encodeURIComponent(sighting)}` }, words);

// A place is a sighting, a side of an alert, or just `{sighting}` for an enrolled photo.
const caption = (place) => (place.camera ? [h("span.camera", place.camera), place.end ? fromTo(place) : when(place.time)] : "Enrolled photo");

function enlarge(place) {
  const play = place.camera && playButton("Play", { sighting: place.sighting });
  const large = h("figure.large", picture(place.sighting, "The person"), h("figcaption", caption(place)));
  return ask("Picture", large, h("div.row", cancel("Close"), play, searchLink(place.sighting, "Search with this picture")));
}

export function figure(place) {
  const image = picture(place.sighting, `Enlarge the picture from ${place.camera || "the enrolment"}`);
  return h("figure", button(image, () => enlarge(place), ".picture"), h("figcaption", caption(place)));
}

export const strip = (...parts) => h("div.strip", { tabIndex: 0 }, parts);

// The enrolled photos and the sightings of a person or a result.
export const figuresOf = ({ photos = [], sightings }) => strip(photos.map((sighting) => figure({ sighting })), sightings.map(figure));
