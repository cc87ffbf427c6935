"""Puts the person in some photos on the watchlist, after asking about anything that looks like a mistake."""

from collections.abc import Iterator, Sequence

from pipeline.gallery.names import read_names
from pipeline.gallery.profile import read_profile
from pipeline.printing import title
from pipeline.service.gallery_service import GalleryService, checked_naming
from pipeline.service.searching import Query, by_likeness, cut_outs
from pipeline.service.sighting_filters import Filters
from pipeline.service.views import JsonObject, person_view
from stages.errors import InputError
from stages.records import Sighting


class Doubtful(InputError):
    """The operator must be asked. Each doubt has `words`, and `cut_outs` or the `person` that it is about."""

    def __init__(self, doubts: list[JsonObject]) -> None:
        super().__init__(" ".join(each["words"] for each in doubts))
        self.doubts = doubts


def enrol(
    service: GalleryService,
    who: str,
    query: Query,
    name: str,
    reason: str,
    expires: str,
    anyway: bool = False,
) -> JsonObject:
    """Raises Doubtful, unless it is to go ahead `anyway`.

    The answer's `resembles` is a known person whom the operator may want to merge with the new one.
    """
    from stages.probes import as_one

    name = checked_naming(name, reason, expires, required=True)["name"]
    parts = service.probes(query.files, query.picks)
    known = [
        each for each in by_likeness(service, parts, Filters()) if each["confident"] and each["identity"]
    ]
    if not anyway and (doubts := [*_strangers(service, query, parts), *_duplicates(service, name, known)]):
        raise Doubtful(doubts)
    resembles = known[0]["identity"] if known else None
    return service.enrol(who, as_one(parts), name, reason, expires) | {"resembles": resembles}


def _strangers(service: GalleryService, query: Query, parts: Sequence[Sighting]) -> Iterator[JsonObject]:
    from stages.probes import odd_ones

    if odd := odd_ones(parts, read_profile(service.store).threshold):
        names = [name for name, _ in query.files]
        words = f"{', '.join(names[each] for each in odd)} may show someone other than {names[0]} does."
        yield {"words": words, "cut_outs": cut_outs(parts)}


def _duplicates(service: GalleryService, name: str, known: list[JsonObject]) -> Iterator[JsonObject]:
    alike = {each["identity"] for each in known}
    for identity, own in read_names(service.store).items():
        if own.watched and (identity in alike or own.name.casefold() == name.casefold()):
            person = person_view(service.store, identity)
            why = "looks like" if identity in alike else "name is that of"
            yield {"words": f"This {why} {title(person)}, who is on the watchlist already.", "person": person}
