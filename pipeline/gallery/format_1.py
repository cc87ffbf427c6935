"""The tables that gallery format 1 had, and format 2 has not."""

from pipeline.gallery.store import Table

TABLES = (
    SIGHTINGS,
    FEATURES,
    PICTURES,
    ASSIGNMENTS,
    ERASED,
    EVENTS,
    EVENT_NUMBERS,
    VERDICTS,
    NAMES,
    RECORDINGS,
) = [
    Table(name, shared=True)
    for name in (
        *("sightings", "features", "pictures", "assignments", "erased"),
        *("events", "event-numbers", "verdicts", "names", "recordings"),
    )
]
# What a backup leaves out.
PASSING = JOURNAL, _, _ = [Table(name, shared=True) for name in ("journal", "requests", "answers")]
