"""Which of one person's sightings are arrivals from another camera."""

from collections.abc import Iterable

from stages.matching.entry import NO_CAMERA, Entry

# A track that breaks for less than this is the same visit, even while another camera sees the person.
_SAME_VISIT_SECONDS = 5.0


def arrived_from(entry: Entry, same_person: Iterable[Entry]) -> Entry | None:
    """The sighting on another camera that this one follows, if it is an arrival."""
    earlier = [other for other in same_person if other.began_before(entry) and other.camera != NO_CAMERA]
    if entry.camera == NO_CAMERA:
        return None
    elsewhere = max((e for e in earlier if e.camera != entry.camera), key=_last_seen, default=None)
    here = max((e for e in earlier if e.camera == entry.camera), key=_last_seen, default=None)
    if elsewhere is None or here is None:
        return elsewhere
    if elsewhere.start > here.end:
        return elsewhere
    return elsewhere if elsewhere.end > here.end and entry.start - here.end > _SAME_VISIT_SECONDS else None


def _last_seen(entry: Entry) -> tuple[float, int]:
    return entry.end, entry.serial
