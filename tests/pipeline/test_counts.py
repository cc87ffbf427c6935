import json

from typer.testing import CliRunner

from pipeline.cli import reid_app
from pipeline.service.counts import counts_between
from pipeline.service.upkeep import Upkeep
from tests.support.ruled import ruled, track
from tests.support.runs import edit, pass_time, stored

LINKS = [{"between": ["dock", "hall"], "overlap": True}]


def visit(gallery):
    """At noon UTC one person is on two cameras and a second joins. At two the first is back."""
    for each in (
        track("a", 1, "dock", 0, (100, 200, 200, 300), step=10),
        track("b", 1, "hall", 20, step=40),
        track("c", 2, "hall", 50, step=20, alongside=["b"]),
        track("dummy", 3, "office", 0, (200, 200), step=900, still=True),
        track("d", 1, "dock", 7200, step=10),
        track("e", 1, "office", 7240, step=10),
    ):
        gallery.add(each)


def rows(counts, table):
    return [tuple(row.values()) for row in counts[table]]


def test_the_tables_count_people_and_not_tracks(gallery_address):
    with ruled(gallery_address, {}, links=LINKS, timezone="Europe/Berlin") as gallery:
        visit(gallery)
        counts = counts_between(gallery.store, None, None)
        assert counts["visitors"] == 2
        assert rows(counts, "hours") == [
            (f"2026-03-01T{hour}:00+01:00", n) for hour, n in ((13, 2), (14, 0), (15, 1))
        ]
        assert rows(counts, "occupancy")[0] == ("2026-03-01T13:00+01:00", "site", 2, 1.3)
        assert rows(counts, "places") == [
            ("site", 2, 3, 2, 50, 60),
            ("dock", 1, 2, 1, 20, 30),
            ("dock/gate", 1, 1, 1, 18, 18),
            ("hall", 2, 2, 2, 30, 40),
            ("office", 1, 1, 1, 10, 10),
            ("office/door", 0, 0, 0, None, None),
        ]
        assert rows(counts, "routes") == [
            ("dock", "hall", 1, 1, 0, 0, 0),
            ("dock", "office", 1, 1, 30, 30, 30),
        ]
        later = counts_between(gallery.store, "2026-03-01T13:01:05", "2026-03-01T15:00:05")
        assert (later["visitors"], rows(later, "places")[0]) == (2, ("site", 2, 2, 1, 5, 5))
        edit(gallery, "erase", identity=2, sightings=[])
        assert counts_between(gallery.store, None, None)["visitors"] == 1


def test_hourly_totals_outlast_retention_and_hold_nobody(gallery_address, monkeypatch):
    with ruled(gallery_address, {}, 3600, links=LINKS, timezone="Asia/Kolkata") as gallery:
        visit(gallery)
        before = counts_between(gallery.store, None, None)
        pass_time(monkeypatch, 7200)
        Upkeep(gallery).run_due()
        after = counts_between(gallery.store, None, None)
        assert not stored(gallery) and before["hours"][0]["hour"] == "2026-03-01T17:00+05:30"
    assert (after["hours"], after["occupancy"]) == (before["hours"], before["occupancy"])
    assert (after["visitors"], after["routes"], after["expired_hours"]) == (0, [], 2)


def test_the_command_prints_and_writes_every_table_and_a_name_stays_text(tmp_path):
    with ruled(tmp_path / "g", {}) as gallery:
        gallery.add(track("a", 1, "=[red]$x^$", 0))
        gallery.add(track("b", 1, "dock", 10))

    def report(*words):
        return CliRunner().invoke(reid_app, ["report", "--gallery", str(tmp_path / "g"), *map(str, words)])

    assert "=[red]$x^$" in report("--csv", tmp_path, "--plots", tmp_path).output
    assert (tmp_path / "routes.csv").read_text("utf-8-sig").splitlines()[
        1
    ] == "'=[red]$x^$,dock,1,1,8.0,8.0,8.0"
    assert len(list(tmp_path.glob("*.csv"))) == len(list(tmp_path.glob("*.png"))) == 4
    assert json.loads(report("--json", "--until", "2026-03-01T12:00:05Z").output)["routes"] == []
    assert report("--since", "2030-01-01", "--plots", tmp_path).exit_code == 0
    assert "ISO 8601" in str(report("--since", "yesterday").exception)
