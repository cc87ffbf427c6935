"""The tables and indexes of gallery format 2. Rows are JSON, safetensors or plain arrays, never pickles."""

from typing import Any

from pipeline.events import event_camera, event_seconds
from pipeline.gallery.store import Table, numbered

FORMAT_VERSION = 2


def time_term(seconds: float) -> str:
    """Sorts as the time does, to the millisecond, for 3,000 years on either side of 1970."""
    return f"{round(1000 * min(max(seconds, -1e11), 1e11)) + 10**14:015d}"


def _of_person(row: Any, *terms: str) -> list[str] | None:
    return [numbered(row["identity"]), *terms] if row["identity"] else None


def _when_and_what(row: Any) -> list[str]:
    """With the clothes in these indexes, a filter reads only the rows that pass it."""
    return [time_term(row["start"]), time_term(row["end"]), " ".join(map(str, row["clothes"]))]


# By serial number. A tracklet's row has all that lists show, and all that was decided about it.
TRACKLETS = Table(
    "tracklets",
    {
        "id": lambda row: [row["id"]],
        "time": _when_and_what,
        "camera": lambda row: [row["camera"], *_when_and_what(row)],
        "person": _of_person,
        # An enrolled photo has no camera, and no time.
        "person-time": lambda row: _of_person(row, time_term(row["start"])) if row["camera"] else None,
        "person-camera": lambda row: _of_person(row, row["camera"]),
        "stored": lambda row: [time_term(row["stored_at"])],
        "open": lambda row: [] if row["open"] else None,
    },
    numbered=True,
    personal=True,
)
# Its appearance and gait vectors, its path, its crops with their vectors, and any trail of every box.
APPEARANCES, WALKS, PATHS, CROPS, TRAILS = (
    Table(name, numbered=True, personal=True) for name in ("appearances", "walks", "paths", "crops", "trails")
)
OF_SIGHTINGS = TRACKLETS, APPEARANCES, WALKS, PATHS, CROPS, TRAILS
# By the id of an erased sighting: when. It keeps a late revision from bringing the sighting back.
TOMBSTONES = Table("tombstones", {"time": lambda erased_at: [time_term(erased_at)]})

# By identity: the serial number of the person's latest sighting, their mean appearance, and any name.
PEOPLE = Table("people", {"latest": lambda serial: [numbered(serial)]}, numbered=True)
MEAN_APPEARANCES = Table("mean-appearances", numbered=True, personal=True)
NAMES = Table(
    "person-names", {"expiry": lambda name: [time_term(name["expires_at"])]}, numbered=True, personal=True
)
# For each of the matcher's indexes: the table of its vectors, and that of their binary codes, in blocks.
VECTORS = {
    name: (table, Table(f"{table.name}-codes", numbered=True, personal=True))
    for name, table in (("sightings", APPEARANCES), ("walks", WALKS), ("people", MEAN_APPEARANCES))
}

# By consecutive number. It is also the outbox.
EVENTS = Table(
    "event-log",
    {
        "id": lambda row: [row["event"]["id"]],
        "time": lambda row: [time_term(event_seconds(row["event"]))],
        "type": lambda row: [row["event"]["type"]],
        "camera": lambda row: [event_camera(row["event"])],
        "verdict": lambda row: [row["verdict"]] if row["verdict"] else None,
        "named": lambda row: [numbered(row["event"]["identity"])] if "name" in row["event"] else None,
    },
    numbered=True,
    personal=True,
)
# By a number that was merged away: the event that says where it went, for as long as that is stored.
MERGES = Table("merges", numbered=True)
DECISIONS = Table("decisions", numbered=True, personal=True)
# The footage that replays have taken up, by each batch's key.
BATCHES = Table("batches", {"camera": lambda batch: [batch["camera"]]})
# The folders in which runs have left files, and what has yet to be taken out of each.
FOLDERS, RETRACTIONS = Table("folders"), Table("retractions")
# By version: the rows that each of the last writes changed, for a backup to catch up with.
JOURNAL = Table("changes", numbered=True)

# By camera: its last change of state. By receiver: how far through the events it has come.
CAMERAS, DELIVERIES = Table("cameras", shared=True), Table("deliveries", shared=True)
# By camera: a picture of its scene with nobody in it.
BACKDROPS = Table("backdrops", personal=True)
# By camera: what the process that reads it has last said of it.
STATUS = Table("status", shared=True)
ACCOUNTS, AUDIT = Table("accounts", shared=True), Table("audit", shared=True)
# What is on its way to the writer: workers' messages, and operators' edits with the answers to them.
QUEUE, REQUESTS, ANSWERS = (Table(name, personal=True) for name in ("queue", "edits", "edit-answers"))

ABOUT = Table("about", shared=True)
HEAD, PROFILE = (ABOUT, "gallery"), (ABOUT, "site")
# The one that `reid calibrate` stored, and the one that the settings name, which comes first.
CALIBRATION, SETTINGS_CALIBRATION = (ABOUT, "calibration"), (ABOUT, "settings-calibration")
# By occupancy rule: its state. And by camera, the last time that an unfinished replay has counted people at.
CROWDS, REPLAY_CLOCK = Table("crowds", shared=True), (ABOUT, "replay-clock")
# A digest of the rules that a replay's own gallery has been through.
APPLIED_RULES = ABOUT, "applied-rules"
# The key that signs links to pictures.
LINK_KEY = ABOUT, "link-key"
# A live run's last sign of life, and a request to all its processes to read their settings again.
RUN, RELOAD = (STATUS, ""), (ABOUT, "reload")
# By account: a token that is replaced to end its sign-ins.
SIGN_OUTS = Table("sign-outs", shared=True)
# By hour: counts that identify nobody, kept when its sightings expire.
TOTALS = Table("totals", shared=True)
# What an unfinished replay last learned the site from, so that it goes on exactly as it would have.
SITE_SAMPLE = Table("site-samples", personal=True), "latest"

# What a backup holds.
LASTING = (
    *(*OF_SIGHTINGS, TOMBSTONES, PEOPLE, MEAN_APPEARANCES, NAMES, *(codes for _, codes in VECTORS.values())),
    *(
        EVENTS,
        MERGES,
        DECISIONS,
        BACKDROPS,
        BATCHES,
        FOLDERS,
        RETRACTIONS,
        CAMERAS,
        DELIVERIES,
        ACCOUNTS,
        AUDIT,
        ABOUT,
        CROWDS,
        TOTALS,
        SITE_SAMPLE[0],
    ),
)
