"""`reid search`, `reid enroll` and `reid erase`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.commands.options import (
    JsonOption,
    ModelOption,
    ModelsOption,
    RequiredGallery,
    TimeOption,
    open_service,
    operator,
    site_zone,
)
from pipeline.printing import percent, print_sightings, title
from stages.errors import InputError

_WORTH_A_LOOK = 0.01
_FILES = typer.Argument(exists=True, dir_okay=False, help="Photos or clips of one person.")
PickOption = Annotated[
    list[int] | None,
    typer.Option(
        metavar="N", help="Who is meant in a file that shows several people. Once for each such file."
    ),
]


@contextmanager
def _listing_choices() -> Iterator[None]:
    from stages.probes import SeveralPeople

    try:
        yield
    except SeveralPeople as error:
        lines = [
            f"  --pick {number}: the box {each.box}" + f" at {each.seconds} s" * (each.seconds is not None)
            for number, each in enumerate(error.choices, 1)
        ]
        raise InputError("\n".join([f"{error} Boxes are left, top, right, bottom.", *lines])) from None


def _contents(files: list[Path]) -> list[tuple[str, bytes]]:
    from stages.probes import MAX_BYTES, MAX_FILES

    contents = []
    for path in files[: MAX_FILES + 1]:
        with path.open("rb") as file:
            contents.append((path.name, file.read(MAX_BYTES + 1)))
    return contents


def search(
    gallery: RequiredGallery,
    files: Annotated[list[Path] | None, _FILES] = None,
    sighting: Annotated[
        str | None, typer.Option(metavar="ID", help="Search with this sighting instead.")
    ] = None,
    camera: Annotated[list[str] | None, typer.Option(help="Only this camera. It may be repeated.")] = None,
    zone: Annotated[list[str] | None, typer.Option(metavar="CAMERA/ZONE", help="It may be repeated.")] = None,
    since: TimeOption = None,
    until: TimeOption = None,
    upper: Annotated[str | None, typer.Option(metavar="COLOUR", help="Of the coat or shirt.")] = None,
    lower: Annotated[str | None, typer.Option(metavar="COLOUR", help="Of the trousers or skirt.")] = None,
    bag: Annotated[bool | None, typer.Option(help="Whether they seem to carry one.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="People to list.")] = 10,
    pick: PickOption = None,
    as_json: JsonOption = False,
    models: ModelsOption = None,
    model: ModelOption = None,
) -> None:
    """Find a person in a gallery by photo, clip or sighting, or by filters alone."""
    from pipeline.service.searching import Query, whole_search
    from pipeline.service.sighting_filters import Filters

    filters = Filters(camera or (), zone or (), since, until, upper, lower, bag)
    query = Query(_contents(files or []), sighting, filters, limit, pick or ())
    with open_service(gallery, models, model) as service, _listing_choices():
        answer = whole_search(service, operator(), query)
        if as_json:
            return print(json.dumps(answer))
        (_print_likely if files or sighting else _print_listed)(answer, site_zone(service))


def _print_likely(answer: dict[str, Any], zone: tzinfo | None) -> None:
    for found in answer["outside_filters"]:
        print(f"{title(found)} is a match, but was not seen within these filters.")
    if not answer["confident"] and not answer["outside_filters"]:
        print("No confident match." + " The nearest are:" * bool(answer["results"]))
    for found in answer["results"]:
        if found["confident"] or found["probability"] >= _WORTH_A_LOOK or not answer["confident"]:
            verdict = "" if found["confident"] else ", not a match"
            figures = f"probability {percent(found['probability'])}, score {found['score']:.2f}"
            print(f"{title(found)}: {figures}{verdict}")
            print_sightings(found["sightings"][: None if found["confident"] else 1], zone)


def _print_listed(answer: dict[str, Any], zone: tzinfo | None) -> None:
    for found in answer["results"]:
        print(title(found))
        print_sightings(found["sightings"], zone)
    if answer["next"] or not answer["results"]:
        print("There may be more. Raise --limit, or set --until." if answer["results"] else "Nobody fits.")


def enroll(
    files: Annotated[list[Path], _FILES],
    gallery: RequiredGallery,
    name: Annotated[str, typer.Option(help="Who this is.")],
    reason: Annotated[str, typer.Option(help="Why they are watched for.")],
    expires: Annotated[str, typer.Option(help="How long to keep them, such as 12h or 30d.")] = "30d",
    pick: PickOption = None,
    anyway: Annotated[
        bool,
        typer.Option("--anyway", help="Even if the files seem to differ, or the person is listed already."),
    ] = False,
    models: ModelsOption = None,
    model: ModelOption = None,
) -> None:
    """Put a named person on the watchlist. Seeing them raises a `watchlist` event."""
    from pipeline.service.enrolling import Doubtful, enrol
    from pipeline.service.searching import Query

    with open_service(gallery, models, model) as service, _listing_choices():
        asked = service, operator(), Query(_contents(files), picks=pick or ()), name, reason, expires
        try:
            answer = enrol(*asked, anyway)
        except Doubtful as doubt:
            if not (sys.stdin.isatty() and typer.confirm(f"{doubt} Enroll anyway?")):
                raise InputError(f"{doubt} Nothing was changed. To go ahead, add --anyway.") from None
            answer = enrol(*asked, True)
    identity, known = answer["identity"], answer["resembles"]
    print(f"Enrolled as person {identity}, for {expires}.")
    if known:
        print(f"This looks like person {known}, whom the cameras have seen. If so, join the two:")
        print(f"  reid identities merge {identity} {known} --gallery URL")


def erase(
    gallery: RequiredGallery,
    identity: Annotated[int | None, typer.Argument(min=1, help="The person's number.")] = None,
    sighting: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A sighting, such as an undecided track.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a person's vectors, pictures and events. This cannot be undone."""
    with open_service(gallery) as service:
        gone = service.erase(operator(), identity, sighting or ())
    told = f"Erased {gone['sightings']} sightings and {gone['events']} events."
    print(json.dumps(gone) if as_json else f"{told}\nNot reached: {'; '.join(gone['not_reached'])}.")
