"""The tables of gallery format 1."""

FORMAT_VERSION = 1

# By sighting id.
SIGHTINGS, FEATURES, PICTURES, ASSIGNMENTS = "sightings", "features", "pictures", "assignments"
OF_SIGHTINGS = SIGHTINGS, FEATURES, PICTURES, ASSIGNMENTS
# The ids of erased sightings, so that a late revision cannot bring one back.
ERASED = "erased"
# By consecutive number. It is also the outbox.
EVENTS = "events"
# By event id: its number, and an operator's answer to it.
EVENT_NUMBERS, VERDICTS = "event-numbers", "verdicts"
# By identity.
NAMES = "names"
# By camera: its last change of state. By the first part of sighting ids: the footage that they come from.
CAMERAS, RECORDINGS = "cameras", "recordings"
# How far through the events each receiver has come.
DELIVERIES = "deliveries"
ACCOUNTS, AUDIT = "accounts", "audit"

# What is on its way to the writer: workers' sightings, and operators' edits with the answers to them.
QUEUE, REQUESTS, ANSWERS = "queue", "requests", "answers"
# By version: the rows that each of the last writes changed.
JOURNAL = "journal"

ABOUT = "about"
HEAD, PROFILE = (ABOUT, "gallery"), (ABOUT, "site")
# The one that `reid calibrate` stored, and the one that the settings name, which comes first.
CALIBRATION, SETTINGS_CALIBRATION = (ABOUT, "calibration"), (ABOUT, "settings-calibration")

# What a backup holds. A store without ABOUT is no gallery, so that comes last.
LASTING = (
    *OF_SIGHTINGS,
    *(ERASED, EVENTS, EVENT_NUMBERS, VERDICTS, NAMES, CAMERAS, RECORDINGS, DELIVERIES, ACCOUNTS, AUDIT),
    ABOUT,
)


def numbered(number: int) -> str:
    """A key that sorts as the number does."""
    return f"{number:012d}"
