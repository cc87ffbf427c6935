// Plays a film while the console is making it.

import { api, call } from "./api.js";
import { ask, cancel } from "./dialogs.js";
import { button, h, once, sleep } from "./dom.js";
import { when } from "./words.js";

// The console makes no more than this before it is watched.
const AHEAD_SECONDS = 20;

// `subject` has one of `sighting`, `event` and `identity`.
export const playButton = (words, subject, classes = "") => button(words, () => play(subject), `.play${classes}`);

async function play(subject) {
  const query = new URLSearchParams(subject);
  const film = await api(`film?${query}`);
  const source = new (window.MediaSource ?? window.ManagedMediaSource)();
  const video = h("video", { controls: true, autoplay: true, muted: true, playsInline: true, disableRemotePlayback: true, src: URL.createObjectURL(source) });
  const problem = h("p.bad", { role: "alert" });
  const scenes = film.scenes.map(({ sighting, camera, start, at }) => {
    const jump = button([camera, " ", when(start, film.scenes[0].start)], () => (video.currentTime = at));
    jump.dataset.sighting = sighting;
    return jump;
  });
  video.ontimeupdate = () => {
    const playing = film.scenes.findLastIndex(({ at }) => at <= video.currentTime + 0.01);
    scenes.forEach((each, place) => (each.ariaCurrent = place === playing ? "true" : null));
  };
  const closed = ask("identity" in subject ? `The journey of person ${subject.identity}` : "Playback", video, problem, h("div.strip", scenes), h("div.row", cancel("Close")));
  await Promise.race([once(source, "sourceopen"), closed]);
  const stop = feed(video, source, film.seconds, query, (error) => (problem.textContent = `The film stopped. ${error.message}`));
  await closed;
  stop();
  URL.revokeObjectURL(video.src);
}

// Feeds the video from wherever it is sought to. Gives a function that ends that.
function feed(video, source, seconds, query, report) {
  if (source.readyState !== "open") return () => {};
  source.duration = seconds;
  const buffer = source.addSourceBuffer('video/mp4; codecs="avc1.640028"');
  let request, begin;

  // The end of what has come, in the stretch that holds this time.
  function readyFrom(time) {
    for (let n = 0; n < buffer.buffered.length; n++) if (buffer.buffered.start(n) <= time + 0.01 && time <= buffer.buffered.end(n)) return buffer.buffered.end(n);
    return null;
  }

  async function load(at, signal) {
    const reader = (await call(`/api/film.mp4?${query}&at=${at}`, "GET", undefined, signal)).body.getReader();
    if (source.readyState === "open") buffer.abort();
    buffer.timestampOffset = at;
    for (let piece; !(piece = await reader.read()).done && !signal.aborted; ) {
      buffer.appendBuffer(piece.value);
      await once(buffer, "updateend");
      while (!signal.aborted && readyFrom(video.currentTime) > video.currentTime + AHEAD_SECONDS) await sleep(250);
    }
    if (signal.aborted) return;
    if (readyFrom(seconds - 0.15) === null) throw new Error("The console could not make all of it. Its log may say why.");
    source.endOfStream();
  }

  function start(time) {
    request?.abort();
    const { signal } = (request = new AbortController());
    begin = Math.floor(10 * Math.min(time, seconds - 0.1) + 0.01) / 10;
    load(begin, signal).catch((error) => signal.aborted || report(error));
  }

  video.onseeking = () => (video.currentTime < begin || readyFrom(video.currentTime) === null) && start(video.currentTime);
  start(0);
  return () => request.abort();
}
