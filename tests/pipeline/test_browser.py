"""The console in Chromium, beside a live run."""

import re
import zipfile
from contextlib import closing

from playwright.sync_api import expect

from pipeline.gallery.names import read_name
from pipeline.monitoring import Monitor
from pipeline.service.gallery_service import GalleryService
from pipeline.settings.schema import ConsoleSettings
from pipeline.web.server import serving
from tests.support.painted import BLUE, GREEN, RED, Walker, film, photo
from tests.support.runs import events, replay, running, shown_events
from tests.support.servers import CAMERA_PASSWORD, CAMERA_USER, wait_until

NAME = "<script>document.title='run'</script>"


def test_rules_alerts_come_first_and_the_counts_are_drawn(tmp_path, cameras, page):
    rules = {"<b>across": {"route": ["west", "east"]}, "arrives": {"enters": "west"}}
    replay(tmp_path, cameras, settings={"rules": rules})
    with (
        closing(GalleryService(tmp_path / "out")) as service,
        serving(service, ConsoleSettings(port=0), Monitor()) as link,
    ):
        page.goto(link)
        expect(page.locator(".alert")).to_have_count(3)
        route = page.locator(".alert", has_text="<b>across: west → east")
        route.get_by_role("button", name="Reject").click()
        expect(route).to_contain_text("Rejected")
        page.get_by_label("Type").select_option("handoff")
        expect(page.locator(".alert.handoff")).to_contain_text("Withdrawn")
        page.get_by_role("link", name="Counts", exact=True).click()
        expect(page.get_by_text("4 different visitors")).to_be_visible()
        assert page.locator(".bars span").first.bounding_box()["height"] > 100
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").nth(2).click()
        assert download.value.path().read_text("utf-8-sig").splitlines()[2].startswith("west,2,2,")
        page.get_by_label("From").fill("2030-01-01T00:00")
        page.get_by_role("button", name="Count").click()
        expect(page.get_by_text("Nobody was seen")).to_be_visible()


def test_an_operator_signs_in_judges_searches_exports_and_erases(tmp_path, rtsp_server, page, capsys):
    clip, out = film(tmp_path / "walk.mp4", [Walker(RED, BLUE, enters=3, leaves=6)], 90), tmp_path / "out"
    login = {"username": CAMERA_USER, "password": CAMERA_PASSWORD}
    cameras = {
        name: {"source": rtsp_server.url(path), **login} for name, path in (("<i>west", "a"), ("east", "b"))
    }
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with running(tmp_path, cameras, tmp_path / "gallery"):
        link = wait_until(lambda: re.search(r"Console: (\S+)", capsys.readouterr().out))[1]
        page.goto(link.partition("signin")[0])
        expect(page.get_by_label("Your key")).to_be_visible()
        page.goto(link)
        expect(page.get_by_text("No alerts yet")).to_be_visible()
        expect(page.locator("#health")).to_contain_text("All cameras are down")

        for path in "ab":
            rtsp_server.publish(path, clip)
        alert = page.locator(".alert")
        expect(alert).to_contain_text("<i>west")
        page.wait_for_function(
            "() => [...document.querySelectorAll('.alert .crop')].filter(i => i.naturalWidth).length == 2"
        )
        alert.get_by_role("button", name="Reject").click()
        expect(alert).to_contain_text("Rejected")
        assert wait_until(lambda: events(out, "correction"))

        page.get_by_role("link", name="Cameras").click()
        expect(page.get_by_text("Online", exact=True)).to_have_count(2)
        expect(page.locator("#health")).to_contain_text("Live, with 2 cameras online")

        page.get_by_role("link", name="Search").click()
        two = photo(Walker(GREEN, GREEN), Walker(RED, BLUE, x=100))
        picture = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": two}
        page.get_by_label("Photos or a clip").set_input_files(picture)
        page.get_by_role("button", name="Search").click()
        page.get_by_role("button", name="Number 2").click()
        expect(page.get_by_role("heading", name="Matches")).to_be_visible()
        page.get_by_role("link", name="Person 1").click()
        page.get_by_role("button", name="Name", exact=True).click()
        page.get_by_role("textbox", name="Name").fill(NAME)
        page.get_by_role("button", name="Save name").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Person 1: {NAME}")

        page.get_by_role("button", name="Export case").click()
        page.get_by_label("Your notes").fill(NAME)
        with page.expect_download() as download:
            page.get_by_role("button", name="Export", exact=True).click()
        report = zipfile.ZipFile(download.value.path()).read("report.html").decode()
        page.get_by_role("button", name="Erase").click()
        page.get_by_role("button", name="Erase for good").click()
        expect(page.get_by_role("status")).to_contain_text("Erased 1 sighting")
        page.get_by_role("link", name="People").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("People (1)")
        page.get_by_role("link", name="Audit").click()
        expect(page.locator("tbody td:nth-child(3)")).to_have_text(
            [
                *("Erased person 1.", "Exported a report on person 1.", "Named person 1."),
                re.compile("Searched by a picture, and found .*1"),
                "Rejected an alert, which moved 1 sighting to person 2.",
            ]
        )
    expect(page.locator("#health")).to_contain_text("The console does not answer")
    assert page.title() != "run" and not events(out, "handoff")
    assert all(url.removeprefix("blob:").startswith(link.partition("signin")[0]) for url in requested)
    page.goto("about:blank")
    page.set_content(report)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Person 1: {NAME}")
    expect(page.locator(".notes")).to_have_text(NAME)


def test_the_page_asks_before_overruling_and_keeps_a_names_expiry(service, page):
    (alert,) = shown_events(service)
    parted = service.edit("test", "judge", event=alert["id"], same=False)["identity"]
    service.name("test", alert["identity"], "Red", expires="12h")
    expiry = read_name(service.store, alert["identity"]).expires_at
    with serving(service, ConsoleSettings(port=0), Monitor()) as link:
        page.goto(link)
        page.goto(f"{link.partition('signin')[0]}#person/{alert['identity']}")
        page.get_by_role("button", name="Rename").click()
        page.get_by_role("textbox", name="Name").fill("Redder")
        page.get_by_role("button", name="Save name").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Redder")
        page.get_by_role("button", name="Merge with").click()
        page.get_by_label("Their number").fill(str(parted))
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("dialog .crop")).to_have_count(2)
        page.get_by_role("button", name="Merge into").click()
        page.get_by_role("button", name="Overrule it").click()
        expect(page.get_by_text("2 sightings on 2 cameras")).to_be_visible()
    assert read_name(service.store, alert["identity"]).expires_at == expiry


def test_enrolling_someone_known_offers_to_join_them(service, page):
    with serving(service, ConsoleSettings(port=0), Monitor()) as link:
        page.goto(link)
        expect(page.locator(".alert")).to_contain_text("Probability 9")
        page.get_by_role("link", name="Watchlist").click()
        page.get_by_role("link", name="Enroll").click()
        picture = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo(Walker(RED, BLUE, x=100))}
        page.get_by_label("Photos or a clip").set_input_files(picture)
        page.get_by_label("Name").fill("Red")
        page.get_by_label("Reason").fill("a test")
        page.get_by_role("button", name="Enroll").click()
        page.get_by_role("button", name="Merge into").click()
        expect(page.get_by_text("2 sightings on 2 cameras")).to_be_visible()
        expect(page.get_by_role("heading", name="Enrolled photos")).to_be_visible()
