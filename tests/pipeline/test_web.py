import re
import ssl
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from pipeline.gallery.audit import read_audit
from pipeline.monitoring import Monitor
from pipeline.service.accounts import Account, add_account, find_account, key_hash, remove_account
from pipeline.service.gallery_service import GalleryService
from pipeline.settings.schema import ConsoleSettings
from pipeline.web.server import build_app, serving
from tests.support.painted import BLUE, RED, Walker, photo, write_settings
from tests.support.runs import ROOT, command, opened, replay
from tests.support.servers import certificate, free_port

API = build_app(None, None, None).openapi()["paths"]
ROUTES = [
    (method.upper(), re.sub(r"\{\w+\}", "1", path)) for path, methods in API.items() for method in methods
]
ROUTES += [
    ("GET", path) for path in ("/", "/main.js", "/api/openapi.json", "/docs", "/signin", "/signin?token=")
]
ROUTES += [("POST", "/signin"), ("POST", "/signout"), ("POST", "/healthz")]
WRITES = [(method, path) for method, path in ROUTES if method != "GET"]
ADMINS_READS = "audit", "accounts", "cameras/shapes?name=west"


@pytest.fixture
def console(service):
    with serving(service, ConsoleSettings(port=0), Monitor()) as link, httpx.Client() as client:
        client.base_url, client.link = link.partition("/signin")[0], link
        yield client


def bearer(service, role):
    return {"authorization": f"Bearer {add_account(service.store, 'test', role, role)}"}


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_the_images_health_check_follows_the_run_with_or_without_a_certificate(
    service, tmp_path, secure, monkeypatch
):
    files = (
        dict(zip(("certificate", "key"), certificate(tmp_path, "DNS:site.invalid"), strict=True))
        if secure
        else {}
    )
    settings, monitor = ConsoleSettings(port=free_port(), **files), Monitor()
    check = [sys.executable, ROOT / "docker/healthcheck.py", str(settings.port)]
    with serving(service, settings, monitor):
        assert subprocess.call(check) == 0
        monkeypatch.setattr(monitor, "health", lambda: {"status": "stalled"})
        assert subprocess.call(check) == 1
    assert subprocess.call(check) == 1


def test_metrics_and_health_answer_while_redis_is_down(redis_server):
    with opened(redis_server.url), closing(GalleryService(redis_server.url)) as service:
        viewer = bearer(service, "viewer")
    with (
        closing(GalleryService(redis_server.url)) as service,
        serving(service, ConsoleSettings(port=0), Monitor()) as link,
    ):
        redis_server.stop()
        with httpx.Client(base_url=link.partition("/signin")[0], timeout=30) as client:
            assert "reid_gallery_sightings" in client.get("/metrics", headers=viewer).text
            assert client.get("/metrics", headers={"authorization": "Bearer wrong"}).status_code == 401
            assert client.get("/api/site", headers=viewer).status_code == 503
            assert client.head("/healthz").status_code == 200


def test_only_healthz_is_open(console):
    assert console.base_url.host == "127.0.0.1" and len(ROUTES) > 25
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer"}):
        statuses = {route: console.request(*route, headers=headers).status_code for route in ROUTES}
        assert {route: status for route, status in statuses.items() if status != 401} == {
            ("GET", "/healthz"): 200
        }


def test_a_viewer_may_only_look_and_search(console, service):
    console.headers.update(bearer(service, "viewer"))
    allowed = {route for route in WRITES if console.request(*route).status_code != 403}
    assert allowed == {
        ("POST", path) for path in ("/api/search", "/api/sightings/present", "/signin", "/signout")
    }
    assert {console.get(f"/api/{path}").status_code for path in ADMINS_READS} == {403}
    assert console.post("/api/search", files={"files": photo(Walker(RED, BLUE, x=100))}).json()["confident"]
    assert read_audit(service.store, "", 1)[0]["who"] == "viewer"


def test_an_operator_may_do_all_but_erase_draw_and_manage_accounts(console, service):
    console.headers.update(bearer(service, "operator"))
    assert {route for route in WRITES if console.request(*route).status_code == 403} == {
        *(("DELETE", f"/api/{path}") for path in ("identities/1", "sightings/1", "accounts", "sessions")),
        *(("POST", "/api/accounts"), ("PUT", "/api/cameras/shapes"), ("POST", "/healthz")),
    }
    assert {console.get(f"/api/{path}").status_code for path in ADMINS_READS} == {403}
    naming, files = (
        {"name": "Red", "reason": "a test", "expires": "1d"},
        {"files": photo(Walker(RED, RED, x=100))},
    )
    enrolled = console.post("/api/identities", data=naming, files=files).json()["identity"]
    assert console.put("/api/identities/1/name", json=naming).status_code == 200
    assert console.put("/api/identities/1/name", json={"name": ""}).status_code == 200
    assert console.put(f"/api/identities/{enrolled}/name", json={"name": " "}).status_code == 403


@pytest.mark.parametrize("at", [0, 0.01, 2])
def test_playing_is_audited_wherever_it_starts(console, service, at):
    console.headers.update(bearer(service, "viewer"))
    assert console.get(f"/api/film.mp4?identity=1&at={at}").content[4:8] == b"ftyp"
    entry = read_audit(service.store, "", 1)[0]
    assert (entry["who"], entry["words"]) == ("viewer", "Played video of person 1.")


def test_only_an_admin_sees_beyond_a_crop(tmp_path, cameras):
    replay(tmp_path, cameras | {"west": cameras["west"] | {"crop": [0, 0, 0.5, 1]}})
    with (
        closing(GalleryService(tmp_path / "out")) as service,
        serving(service, ConsoleSettings(port=0), Monitor()) as link,
    ):
        address = f"{link.partition('/signin')[0]}/api/cameras/picture?whole=true&name="
        for role, status in (("viewer", 403), ("operator", 403), ("admin", 200)):
            headers = bearer(service, role)
            assert [httpx.get(address + name, headers=headers).status_code for name in cameras] == [
                status,
                200,
            ]


def test_the_link_and_its_sessions_end_for_good_once_there_is_an_admin(service):
    with (
        serving(service, ConsoleSettings(port=0), Monitor()) as used,
        serving(service, ConsoleSettings(port=0), Monitor()) as unused,
        httpx.Client(base_url=used.partition("/signin")[0]) as client,
    ):
        client.get(used)
        add_account(service.store, "test", "guard", "operator")
        assert client.get("/api/site").status_code == 200
        add_account(service.store, "test", "owner", "admin")
        remove_account(service.store, "test", "owner")
        assert client.get("/api/site").status_code == httpx.get(unused).status_code == 401


def test_sign_ins_can_be_ended_and_the_first_admin_stays_signed_in(console, service):
    console.get(console.link)
    key = console.post("/api/accounts", json={"name": "owner", "role": "admin"}).json()["key"]
    assert console.get("/api/site").json()["account"]["name"] == "owner"
    add_account(service.store, "test", "guard", "viewer")
    for name, status in (("guard", 200), ("owner", 401), ("", 401)):
        assert console.delete("/api/sessions", params={"name": name}).status_code == 200
        assert console.get("/api/site").status_code == status
        console.post("/signin", data={"key": key})


@pytest.mark.parametrize(
    ("headers", "secure"),
    [
        ({}, False),
        ({"host": "reid.example", "origin": "https://reid.example"}, True),
        ({"forwarded": "for=192.0.2.1;proto=https"}, True),
        # Uvicorn would not believe this of a proxy on another host.
        ({"x-forwarded-proto": "https, http"}, True),
    ],
)
def test_the_cookie_is_secure_behind_an_https_proxy(console, service, headers, secure):
    key = add_account(service.store, "test", "guard", "viewer")
    assert (
        "Secure" in console.post("/signin", data={"key": key}, headers=headers).headers["set-cookie"]
    ) == secure


def test_an_account_can_be_added_before_the_first_run(tmp_path, gallery_address):
    file = write_settings(tmp_path, {"west": "rtsp://127.0.0.1:9/"}, gallery={"url": str(gallery_address)})
    words = command("reid", "accounts", "add", "guard", "--role", "operator", "--gallery", file)
    key = subprocess.check_output(words, cwd=ROOT, text=True)
    with opened(gallery_address) as gallery:
        assert find_account(gallery.store, key_hash(key)) == Account("guard", "operator")


@pytest.mark.parametrize(
    "headers", [{"origin": "http://127.0.0.1:1"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}]
)
def test_no_write_is_taken_from_another_origin(console, headers):
    console.get(console.link)
    assert {console.request(*route, headers=headers).status_code for route in WRITES} == {403}
    assert console.delete("/api/identities/1").status_code == 200


def test_the_link_works_once_and_a_removed_account_is_signed_out(console, service):
    assert "HttpOnly" in console.get(console.link).headers["set-cookie"]
    assert console.get("/api/site").json()["account"]["role"] == "admin"
    console.post("/signout")
    assert console.get(console.link).status_code == console.get("/api/site").status_code == 401
    key = add_account(service.store, "test", "guard", "viewer")
    assert console.post("/signin", data={"key": f" {key}\n"}).status_code == 303
    assert console.get("/api/site").json()["account"] == {"name": "guard", "role": "viewer"}
    remove_account(service.store, "test", "guard")
    assert console.get("/api/site").status_code == 401
    assert not any(key.encode() in file.read_bytes() for file in service.store.file.parent.glob("gallery*"))


def test_the_api_answers_and_explains(console, service):
    console.headers.update(bearer(service, "admin"))
    (event,) = console.get("/api/events").json()["events"]
    person = console.get(f"/api/identities/{event['identity']}").json()
    assert [each["camera"] for each in person["sightings"]] == ["east", "west"]
    for path in (
        f"sightings/{event['to']['sighting']}/picture",
        f"sightings/{event['from']['sighting']}/energy",
        "cameras/picture?name=west",
    ):
        answer = console.get(f"/api/{path}")
        assert answer.content.startswith(b"\xff\xd8") and answer.headers["cache-control"] == "no-store"
    for method, path, body, status in (
        ("GET", "identities/99", None, 404),
        ("GET", f"identities/{10**30}", None, 404),
        ("POST", "decisions/-1/undo", None, 404),
        ("GET", "events?since=yesterday", None, 400),
        ("GET", "events?limit=0", None, 422),
        ("GET", "cameras/picture?name=north", None, 404),
        ("POST", "events/unknown/verdict", {"same": True}, 404),
        ("POST", "search", None, 400),
        ("PUT", "identities/1/name", {"name": "\x1b[2J"}, 400),
        ("PUT", "identities/1/name", {"name": "a", "expires": "forever"}, 400),
        ("PUT", "identities/1/name", {"name": "a" * (2 << 20)}, 413),
    ):
        answer = console.request(method, f"/api/{path}", json=body)
        assert (answer.status_code, bool(answer.json()["detail"])) == (status, True), path


def test_a_conflict_is_a_question_and_a_decision_can_be_undone(console, service):
    console.headers.update(bearer(service, "admin"))
    (event,) = console.get("/api/events").json()["events"]
    parted = console.post(f"/api/events/{event['id']}/verdict", json={"same": False}).json()
    merging = f"/api/identities/{event['identity']}/merge"
    question = console.post(merging, json={"absorbed": parted["identity"]})
    assert (question.status_code, question.json()["conflicts"][0]["decision"]) == (409, parted["decision"])
    merged = console.post(merging, json={"absorbed": parted["identity"], "overrule": True}).json()
    assert console.get("/api/events?verdict=rejected").json()["events"] == []
    assert console.post(f"/api/decisions/{merged['decision']}/undo").status_code == 200
    assert [each["state"] for each in console.get("/api/decisions").json()["decisions"]] == [
        "undone",
        "standing",
    ]
    assert len(console.get("/api/events?verdict=rejected&since=1970-01-01T00:00Z").json()["events"]) == 1


def test_https_and_no_link_once_there_is_an_admin(service, tmp_path):
    (public, key), headers = certificate(tmp_path), bearer(service, "admin")
    with serving(service, ConsoleSettings(port=0, certificate=public, key=key), Monitor()) as url:
        answer = httpx.get(
            f"{url}/api/identities", headers=headers, verify=ssl.create_default_context(cafile=public)
        )
    assert url.startswith("https://") and answer.json()["total"] == 3
