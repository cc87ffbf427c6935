"""An investigation in Chromium, over both stores."""

import time
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from pipeline.service.gallery_service import GalleryService
from tests.support.console import console, go, press, upload
from tests.support.painted import BLUE, GREEN, RED, YELLOW, Walker, photo
from tests.support.receivers import cross
from tests.support.runs import opened, pass_time, people, shown_events
from tests.support.sightings import sighting

# How many pixels of the film's present frame are about this colour.
PIXELS = """([red, green, blue]) => {
  const video = document.querySelector("video");
  const pen = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
  pen.drawImage(video, 0, 0);
  const { data } = pen.getImageData(0, 0, video.videoWidth, video.videoHeight);
  let count = 0;
  for (let n = 0; n < data.length; n += 4)
    count += Math.hypot(data[n] - red, data[n + 1] - green, data[n + 2] - blue) < 60;
  return count;
}"""


def plays_past(page, seconds):
    page.wait_for_function("seconds => document.querySelector('video')?.currentTime > seconds", arg=seconds)


@pytest.fixture
def red(site):
    return shown_events(site, types=["handoff"])[0]["identity"]


@pytest.fixture
def desk(gallery_address):
    """A writer with 40 hand-offs, one a minute from 08:00 UTC, and a service beside it."""
    with opened(gallery_address) as gallery, closing(GalleryService(gallery_address)) as service:
        for person in range(40):
            cross(gallery, person, start=1_772_352_000 + 60 * person)
        yield gallery, service


def test_an_alert_a_sighting_and_a_journey_play_in_the_page(site, red, page):
    with console(site) as sign_in:
        sign_in(page, role="viewer")
        expect(page.locator(".alert")).to_contain_text("2026-03-01 08:00:0")
        expect(page.locator("#zone")).to_have_text("Times in Asia/Tokyo")
        press(page, "Play")
        plays_past(page, 0.5)
        assert page.evaluate(PIXELS, RED) > 1000
        press(page, "Close")
        page.locator(".alert .picture").first.click()
        assert page.locator("dialog .crop").bounding_box()["height"] > 400
        press(page.locator("dialog"), "Play")
        plays_past(page, 0.2)

        go(page, f"person/{red}")
        expect(page.locator(".route strong")).to_have_text(["west", "east"])
        press(page, "Play the journey")
        page.locator("dialog").get_by_role("button", name="east").click()
        expect(page.locator("dialog [aria-current]")).to_contain_text("east")
        page.wait_for_function("() => document.querySelector('video').ended")
        assert page.evaluate(PIXELS, RED) > 1000
        site.erase("test", red)
        expect(page.locator("dialog")).to_have_count(0)


def test_a_long_film_can_be_sought_past_what_has_been_made(gallery_address, page):
    with opened(gallery_address) as gallery, closing(GalleryService(gallery_address)) as service:
        gallery.add(sighting("long", 1, "west", 0, seconds=3600))
        with console(service) as sign_in:
            press(sign_in(page, "person/1"), "Play the journey")
            plays_past(page, 0.1)
            for seconds in (3000, 1000):
                page.evaluate(f"document.querySelector('video').currentTime = {seconds}")
                plays_past(page, seconds + 0.3)


def test_people_are_found_by_filters_and_back_keeps_a_search(site, red, page):
    results = page.locator(".result")
    with console(site) as sign_in:
        sign_in(page, "search")
        page.get_by_label("Camera or zone").select_option("west/far-end")
        press(page, "Search")
        expect(results).to_have_count(2)
        page.get_by_label("Upper clothing").select_option("red")
        press(page, "Search")
        expect(results).to_have_count(1)
        expect(results).to_contain_text(f"Person {red}")
        page.get_by_label("Until").fill("2026-03-01T07:59")
        press(page, "Search")
        expect(page.get_by_text("Nobody fits")).to_be_visible()

        press(page, "Clear")
        upload(page, photo(Walker(GREEN, GREEN, x=100)))
        page.get_by_label("Camera or zone").select_option("east")
        press(page, "Search")
        expect(page.get_by_text("is a match, but was not seen within these filters")).to_be_visible()
        results.get_by_role("link").first.click()
        expect(page.get_by_role("heading", name="Route")).to_be_visible()
        page.go_back()
        expect(page.get_by_alt_text("The cut-out searched with")).to_be_visible()
        expect(page.get_by_label("Camera or zone")).to_have_value("east")

        page.get_by_label("Camera or zone").select_option("")
        press(page, "Search")
        expect(results).to_have_count(3)
        for tick in page.get_by_label("This is the same person").all():
            tick.check()
        press(page, "Merge the ticked")
        press(page, "Merge into person 1")
        expect(page.get_by_role("status")).to_contain_text("Merged people 2 and 3 into person 1, which moved")
        expect(results).to_have_count(1)
        press(page, "Undo")
        expect(page.get_by_role("status")).to_contain_text("Undid decision 1")
    assert len(people(site)) == 3


def test_alerts_are_filtered_and_hold_still_under_the_pointer(desk, page):
    (gallery, service), cards = desk, page.locator(".alert")
    with console(service) as sign_in:
        sign_in(page)
        expect(cards).to_have_count(30)
        target = cards.nth(1).get_by_role("button", name="Reject")
        target.hover()
        before = target.bounding_box(), cards.nth(1).inner_text()
        cross(gallery, 50)
        gallery.store.release_lease()
        service.name("test", 40, "A long name " * 8)
        service.erase("test", 38)
        expect(page.get_by_role("button", name="Show 1 new alert")).to_be_visible()
        expect(page.get_by_text("This alert has been erased")).to_be_visible()
        expect(cards.first).to_contain_text("A long name")
        assert (target.bounding_box(), cards.nth(1).inner_text()) == before
        press(page, "Show 1 new alert")
        expect(cards.first).to_contain_text("Person 41")

        page.get_by_label("Until").fill(time.strftime("%Y-%m-%dT%H:%M", time.localtime(1_772_352_300)))
        expect(cards).to_have_count(5)
        page.get_by_role("heading").click()
        for key in "jjc":
            page.keyboard.press(key)
        expect(cards.nth(1)).to_contain_text("Confirmed by ada")
        for key in "jr":
            page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text("Rejected an alert, which moved 1 sighting")
        page.keyboard.press("u")
        expect(page.get_by_role("status")).to_contain_text("Undid")
        for verdict, count in (("confirmed", 1), ("rejected", 0), ("unjudged", 4)):
            page.get_by_label("Verdict").select_option(verdict)
            expect(cards).to_have_count(count)
        page.reload()
        expect(cards).to_have_count(4)
        page.get_by_label("Camera").select_option("west")
        expect(page.get_by_text("No alert fits")).to_be_visible()


def test_two_consoles_follow_each_other(site, red, new_page, gallery_address):
    with closing(GalleryService(gallery_address)) as other, console(site) as first, console(other) as second:
        ada, ben = first(new_page()), second(new_page(), name="ben", role="operator")
        press(ada, "Confirm")
        expect(ben.locator(".alert")).to_contain_text("Confirmed by ada")
        press(ben, "Reject")
        expect(ben.locator("dialog")).to_contain_text("by ada: Confirmed an alert")
        press(ben, "Overrule it")
        expect(ada.locator(".alert")).to_contain_text("Rejected by ben")

        go(ben, "person/4")
        expect(ben.get_by_role("button", name="Export case")).to_be_visible()
        expect(ben.get_by_role("button", name="Erase")).to_have_count(0)
        site.edit("ada", "merge", identity=red, absorbed=4, overrule=True)
        site.name("ada", red, "12345")
        expect(ben.get_by_role("heading", level=1)).to_have_text(f"Person {red}: 12345")
        go(ada, "people")
        ada.get_by_label("Number or name").fill("12345")
        press(ada, "Find")
        expect(ada.get_by_role("heading", level=1)).to_have_text("People (1)")

        ben.get_by_role("link", name="Search").last.click()
        expect(ben.locator(".result").first).to_contain_text("12345")
        ben.locator(".result a").first.click()
        ada.get_by_role("link", name=f"Person {red}: 12345").click()
        press(ada, "Erase")
        press(ada, "Erase for good")
        expect(ben.locator("main")).to_contain_text("There is no person")
        expect(ben.locator("main img")).to_have_count(0)
        ben.go_back()
        expect(ben.locator(".result")).to_have_count(2)
        expect(ben.locator("main")).not_to_contain_text("12345")


def test_what_was_undone_expires_like_anything_else(gallery_address, page, monkeypatch):
    with opened(gallery_address, retention=3600) as gallery:
        for person in (1, 2):
            cross(gallery, person, start=60 * person)
    with closing(GalleryService(gallery_address)) as service, console(service) as sign_in:
        service.name("test", 1, "Kept", expires="30d")
        service.edit("test", "merge", identity=1, absorbed=2)
        sign_in(page, "edits")
        press(page, "Undo decision 2")
        expect(page.get_by_role("status")).to_contain_text("which moved 2 sightings back")
        go(page, "people")
        expect(page.get_by_role("heading", level=1)).to_have_text("People (2)")
        pass_time(monkeypatch, 7200)
        service.keep_retention()
        expect(page.locator("main article")).to_contain_text(["Person 1: Kept"])
        expect(page.get_by_role("heading", level=1)).to_have_text("People (1)")
        go(page, "edits")
        press(page, "Undo decision 1")
        expect(page.get_by_text("Undone")).to_have_count(2)
        service.keep_retention()
        assert people(service) == {}


def test_the_watchlist_takes_known_people_and_photos_and_asks_about_mistakes(site, red, page):
    def enroll(name, *walkers):
        go(page, "enroll")
        upload(page, *map(photo, walkers))
        page.get_by_label("Name").fill(name)
        page.get_by_label("Reason").fill("a test")
        press(page, "Enroll")

    with console(site) as sign_in:
        press(sign_in(page, f"person/{red}", role="operator"), "Put on the watchlist")
        for label, text in (("Name", "Red"), ("Reason", "Lost badge"), ("Keep for", "12h")):
            page.get_by_role("textbox", name=label).fill(text)
        press(page, "Watch")
        expect(page.get_by_text("On the watchlist until")).to_be_visible()

        enroll("Other", Walker(RED, BLUE, x=100))
        expect(page.locator("dialog")).to_contain_text("(Red), who is on the watchlist already")
        press(page, "Cancel")
        go(page, "watchlist")
        enroll("Two", Walker(BLUE, RED, x=100), Walker(YELLOW, GREEN, x=100))
        expect(page.locator("dialog")).to_contain_text("2.jpg may show someone other than 1.jpg")
        press(page, "Enroll anyway")
        expect(page.get_by_text("0 sightings on 0 cameras")).to_be_visible()

        go(page, "watchlist")
        cards = page.locator(".watched")
        expect(cards).to_contain_text(["Not seen yet", "Last seen 2026-03-01 08:00"])
        expect(cards.last).to_contain_text("Lost badge")
        press(cards.last, "Remove")
        expect(cards).to_have_count(1)
        press(page, "Undo")
        expect(cards).to_have_count(2)


@pytest.mark.parametrize("gallery_address", ["embedded"], indirect=True)
@pytest.mark.parametrize(("width", "font", "scheme"), [(1280, 100, "light"), (360, 150, "dark")])
def test_every_page_is_accessible_and_fits(site, red, new_page, tmp_path, width, font, scheme):
    page = new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    (alert,) = shown_events(site, types=["handoff"])
    site.edit("test", "judge", event=alert["id"], same=False)
    site.watch("test", red, "Red", "a test")

    def check(what):
        assert (what, Axe().run(page).response["violations"]) == (what, [])
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), what

    with console(site, tmp_path / "cams.yaml") as sign_in:
        sign_in(page, "people")
        page.evaluate(f"document.documentElement.style.fontSize = '{font}%'")
        others = "watchlist", "enroll", "cameras", "draw/west", "counts", "edits", "audit", "accounts"
        for at in ("alerts", f"search/{alert['to']['sighting']}", "people", *others, f"person/{red}"):
            go(page, at)
            assert "cannot be shown" not in page.locator("main h1").inner_text()
            check(at)
        for name in ("Play the journey", "Export case", "Erase"):
            press(page, name)
            expect(page.locator("dialog")).to_be_visible()
            check(name)
            page.keyboard.press("Escape")
        press(page, "Sign out")
        expect(page.get_by_label("Your key")).to_be_visible()
        check("signing in")
