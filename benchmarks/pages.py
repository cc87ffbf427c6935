"""Times the console's pages in Chromium, from the click to their contents. `benchmarks.scale` calls it."""

import shutil
import time
from contextlib import closing, contextmanager
from statistics import median

from playwright.sync_api import sync_playwright

from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import GalleryService
from pipeline.settings.schema import ConsoleSettings
from pipeline.web.server import serving

# Gives the milliseconds until the selector finds something that was not there before.
_UNTIL = """async ([start, selector]) => {
  const [old, began] = [document.querySelector(selector), performance.now()];
  start.startsWith("#") ? (location.hash = start) : document.querySelector(start).click();
  while ([null, old].includes(document.querySelector(selector))) await new Promise((go) => setTimeout(go, 2));
  return performance.now() - began;
}"""


@contextmanager
def console_page(address, models=None):
    with (
        closing(GalleryService(address, models)) as service,
        serving(service, ConsoleSettings(port=0), Monitor()) as link,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(link)
        page.wait_for_selector("main section")
        yield page


def page_times(address, models, photo, regular):
    def timed(name, start, selector, prepare):
        times = []
        for _ in range(5):
            prepare()
            # The pictures of the last page must not be counted against this one.
            time.sleep(0.7)
            times.append(page.evaluate(_UNTIL, [start, selector]))
        print(f"{name}: {median(times):.0f} ms, and {times[0]:.0f} the first time", flush=True)

    def show(at):
        page.evaluate(_UNTIL, [at, "main section"])

    def search_form(choices, files=()):
        show("#enroll")
        show("#search")
        page.set_input_files("[name=files]", files)
        for name, value in choices.items():
            (page.fill if name in ("since", "until") else page.select_option)(f"[name={name}]", value)

    with console_page(address, models) as page:
        for name, at in {
            "alerts": "alerts",
            "alerts, days back": "alerts?until=2023-11-17T12:00",
            "alerts, by a filter that none passes": "alerts?verdict=rejected",
            "people": "people",
            "a regular": f"person/{regular}",
            **{each: each for each in ("watchlist", "cameras", "counts", "edits", "audit")},
        }.items():
            timed(name, f"#{at}", "main section", lambda: show("#enroll"))
        for name, *form in (
            ("search by a common colour", {"upper": "black"}),
            ("search by colours, days back", {"upper": "red", "lower": "blue", "until": "2023-11-17T12:00"}),
            ("search by rare colours", {"upper": "yellow", "lower": "pink"}),
            ("search by photo", {}, [photo]),
            ("search by photo, over all time", {"since": "2020-01-01T00:00"}, [photo]),
            ("search by photo and colour", {"upper": "red"}, [photo]),
        ):
            timed(name, "main button.main", "main h2", lambda form=form: search_form(*form))
