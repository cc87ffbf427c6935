"""From the click on Play to moving pictures in Chromium, in the middle of an hour of 1080p at 30 fps.

python -m benchmarks.playback --data DIR --models DIR

The hour is a still picture, with 70 s of MOT17-09 in its middle and a key frame every 250 frames. It is
played as a replay, as one file in a recorder's folder, and as part of a week of Frigate's 10 s files. The
peer is FFmpeg, decoding one frame at the same moment of the file.
"""

import shutil
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from statistics import median

from benchmarks import footage
from benchmarks.pages import console_page
from pipeline.gallery.opening import open_store
from pipeline.gallery.profile import read_profile
from pipeline.gallery.reading import every_sighting, existing_head
from tests.support.runs import opened

START = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()
STILL_SECONDS, TRIALS = 1770, 9
_ENCODING = "-an -c:v libx264 -preset veryfast -b:v 6M -g 250 -r 30 -pix_fmt yuv420p"
_CLICK_TO_MOTION = """async () => {
  const began = performance.now();
  document.querySelector("main .play").click();
  while (!(document.querySelector("video")?.currentTime > 0)) await new Promise((go) => setTimeout(go, 5));
  return (performance.now() - began) / 1000;
}"""


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def make_hour(data, work):
    hour = work / "recorder/2026-03-04_12-00-00.mp4"
    if not hour.exists():
        hour.parent.mkdir(parents=True, exist_ok=True)
        ffmpeg(
            "-f", "lavfi", "-i", "color=c=gray:s=1920x1080:r=30:d=10", *_ENCODING.split(), work / "still.mp4"
        )
        ffmpeg("-stream_loop", 3, "-i", data / "crowds/mot17-09.mp4", *_ENCODING.split(), work / "busy.mp4")
        still = "file still.mp4\n" * (STILL_SECONDS // 10)
        (work / "parts.txt").write_text(f"{still}file busy.mp4\n{still}")
        ffmpeg("-f", "concat", "-i", work / "parts.txt", "-c", "copy", hour)
    return hour


def make_week(work):
    """Only the busy files hold video."""
    week = work / "frigate"
    if not week.exists():
        for moment in range(round(START) - 4 * 86400, round(START) + 3 * 86400, 10):
            file = week / f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d/%H/hall/%M.%S}.mp4"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
            if 0 <= (into := moment - START - STILL_SECONDS) < 70:
                ffmpeg("-ss", into, "-i", work / "busy.mp4", "-t", 10, *_ENCODING.split(), file)
    return week / "*/*/hall"


def as_live(replayed, address, folder):
    """The same sightings, as if a live run had stored them."""
    recorder = {
        "folder": str(folder),
        "start_pattern": None,
        "timezone": "UTC",
        "clock_offset": 0,
        "rotate": 0,
    }
    with (
        closing(open_store(replayed)) as store,
        opened(address, model := existing_head(store).model) as gallery,
    ):
        gallery.open_for(model, replace(read_profile(store), cameras={"hall": {"recorder": recorder}}))
        for sighting, _ in every_sighting(store):
            gallery.add(replace(sighting, id=f"live{sighting.id}"))


def starts(address):
    """Of the journeys of people from all through the busy stretch."""
    with console_page(address) as page:
        people = page.request.get(f"{page.url}api/identities?limit=500").json()["identities"]
        for person in islice(people, 0, None, max(1, len(people) // TRIALS)):
            page.goto(f"{page.url.partition('#')[0]}#person/{person['identity']}")
            page.get_by_role("heading", name=f"Person {person['identity']}", exact=True).wait_for()
            time.sleep(1.5)
            yield page.evaluate(_CLICK_TO_MOTION), datetime.fromisoformat(person["first_seen"]).timestamp()


def main():
    options = footage.parser(__doc__).parse_args()
    work = (options.work / "playback").absolute()
    hour, replayed = make_hour(options.data, work), work / "replay"
    if not (replayed / "summary.json").exists():
        footage.run_pipeline(replayed, {"hall": str(hour)}, options.models, timezone="UTC")
    shutil.rmtree(work / "live", ignore_errors=True)
    as_live(replayed, work / "live/hour", hour.parent)
    as_live(replayed, work / "live/week", make_week(work))
    for name, address in {
        "a replay": replayed,
        "one file": work / "live/hour",
        "a week": work / "live/week",
    }.items():
        ours, moments = zip(*starts(address), strict=True)
        began = time.perf_counter()
        for moment in moments:
            ffmpeg("-ss", moment - START, "-i", hour, "-frames:v", 1, "-f", "null", "-")
        peer = (time.perf_counter() - began) / len(moments)
        figures = f"{median(ours):.2f} s, and at worst {max(ours):.2f} s, in {len(ours)} plays"
        print(
            f"{name}: {figures}; {sum(ours) / len(ours) / peer:.1f} times FFmpeg's {peer:.2f} s", flush=True
        )


if __name__ == "__main__":
    main()
