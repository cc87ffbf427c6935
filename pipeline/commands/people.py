"""`reid search`, `reid enroll` and `reid erase`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import (
    JsonOption,
    ModelOption,
    ModelsOption,
    RequiredGallery,
    open_service,
    operator,
)
from stages.errors import InputError

_FILES = typer.Argument(exists=True, dir_okay=False, help="Photos or clips of one person.")
TimeOption = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; without a zone, local time.")]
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
    since: TimeOption = None,
    until: TimeOption = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="People to list.")] = 10,
    pick: PickOption = None,
    as_json: JsonOption = False,
    models: ModelsOption = None,
    model: ModelOption = None,
) -> None:
    """Find a person in a gallery by photo, clip or sighting."""
    from pipeline.printing import percent, print_sightings, title
    from pipeline.service.searching import Query, run_search

    query = Query(_contents(files or []), sighting, camera or (), since, until, limit, pick or ())
    with open_service(gallery, models, model) as service, _listing_choices():
        answer = run_search(service, operator(), query)
    if as_json:
        return print(json.dumps(answer))
    if not answer["confident"]:
        print("No confident match." + " The nearest are:" * bool(answer["results"]))
    for found in answer["results"]:
        if found["confident"] == answer["confident"]:
            print(f"{title(found)}: probability {percent(found['probability'])}, score {found['score']:.2f}")
            print_sightings(found["sightings"][: None if found["confident"] else 1])


def enroll(
    files: Annotated[list[Path], _FILES],
    gallery: RequiredGallery,
    name: Annotated[str, typer.Option(help="Who this is.")],
    reason: Annotated[str, typer.Option(help="Why they are watched for.")],
    expires: Annotated[str, typer.Option(help="How long to keep them, such as 12h or 30d.")] = "30d",
    pick: PickOption = None,
    models: ModelsOption = None,
    model: ModelOption = None,
) -> None:
    """Put a named person on the watchlist. Seeing them raises a `watchlist` event."""
    from pipeline.service.searching import Query, enrol

    with open_service(gallery, models, model) as service, _listing_choices():
        answer = enrol(service, operator(), Query(_contents(files), picks=pick or ()), name, reason, expires)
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
