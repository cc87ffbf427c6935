"""`reid identities`."""

import json
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from pipeline.commands.options import (
    GalleryOption,
    JsonOption,
    RequiredGallery,
    TimeOption,
    gallery_option,
    new_private_file,
    open_service,
    operator,
    site_zone,
)
from pipeline.printing import clock, duration, print_sightings, title
from stages.errors import InputError

app = typer.Typer(help="List, edit, export and back up a gallery's people.")
Overrule = Annotated[bool, typer.Option("--overrule", help="Go ahead even against an earlier decision.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]


@app.callback(invoke_without_command=True, no_args_is_help=True)
def identities(context: typer.Context, gallery: GalleryOption = None, as_json: JsonOption = False) -> None:
    """Without a command, list the people."""
    if context.invoked_subcommand and gallery:
        context.default_map = {context.invoked_subcommand: {"gallery": gallery, "as_json": as_json}}
    elif not context.invoked_subcommand:
        if not gallery:
            raise InputError("Name the gallery with --gallery.")
        list_people(gallery, as_json=as_json)


@app.command("list")
def list_people(
    gallery: RequiredGallery,
    name: Annotated[str | None, typer.Option(help="Only named people whose names hold this.")] = None,
    limit: Limit = 1000,
    as_json: JsonOption = False,
) -> None:
    """List the people, the last to be seen first."""
    from pipeline.service.views import people_page

    with open_service(gallery) as service:
        page = service.read(lambda snapshot: people_page(snapshot, 0, limit, name))
        if as_json:
            return print(json.dumps(page))
        zone = site_zone(service)
    for person in page["identities"]:
        cameras = ", ".join(person["cameras"]) or "no camera"
        seen = f"{person['sighting_count']} sightings on {cameras}"
        print(f"{title(person)}: {seen}; last {clock(person['last_seen'], zone)}")
    print(f"{len(page['identities'])} of {page['total']} people.")


@app.command()
def show(identity: int, gallery: RequiredGallery, limit: Limit = 1000, as_json: JsonOption = False) -> None:
    """List a person's sightings, their route, and who was with them."""
    from pipeline.service.journeys import journey
    from pipeline.service.views import person_page

    with open_service(gallery) as service:
        person = service.read(
            lambda snapshot: person_page(snapshot, identity, 0, limit) | journey(snapshot, identity)
        )
        if as_json:
            return print(json.dumps(person))
        zone = site_zone(service)
    print(
        title(person)
        + (f", until {clock(person['expires'], zone)}. {person['reason']}" if person["name"] else "")
    )
    print_sightings(reversed(person["sightings"]), zone)
    for photo in person["photos"]:
        print(f"Enrolled photo: {photo}")
    if person["route"]:
        print(f"Route: {' -> '.join(stop['camera'] for stop in person['route'])}")
    for other in person["companions"]:
        print(f"With {title(other)} for {duration(other['seconds_together'])}")


@app.command()
def events(
    gallery: RequiredGallery,
    identity: int | None = None,
    types: Annotated[list[str] | None, typer.Option("--type", help="It may be repeated.")] = None,
    camera: str | None = None,
    rule: str | None = None,
    verdict: Literal["confirmed", "rejected", "unjudged"] | None = None,
    since: TimeOption = None,
    until: TimeOption = None,
    limit: Limit = 100,
) -> None:
    """Print the last events, one JSON object a line."""
    from pipeline.gallery.profile import read_profile
    from pipeline.service.event_views import events_page
    from pipeline.service.periods import period
    from pipeline.settings.schema import EventType

    if unknown := set(types or ()) - set(known := get_args(EventType)):
        raise InputError(f"There is no type '{unknown.pop()}'. The choices are: {', '.join(known)}.")
    filters = {"identity": identity, "types": types or (), "camera": camera, "rule": rule, "verdict": verdict}
    with open_service(gallery) as service:
        times = period(since, until, read_profile(service.store).zone)
        wanted: dict[str, Any] = filters | dict(zip(("since", "until"), times, strict=True))
        found, before = list[object](), 0
        while before is not None and len(found) < limit:
            page = service.read(partial(events_page, limit=limit - len(found), before=before, **wanted))
            found, before = found + page["events"], page["next"]
    for event in reversed(found):
        print(json.dumps(event))


@app.command("name")
def set_name(
    identity: int,
    name: Annotated[str, typer.Argument(help='"" removes it.')],
    gallery: RequiredGallery,
    reason: str = "",
    expires: Annotated[str | None, typer.Option(show_default="as it is, or 30d for a new name")] = None,
) -> None:
    """Name a person. Their latest sightings are kept until the name expires."""
    with open_service(gallery) as service:
        answer = service.name(operator(), identity, name, reason, expires)
    if "not_reached" in answer:
        print(f"Removed the name. Not reached: {'; '.join(answer['not_reached'])}.")
    else:
        _tell(answer)


@app.command()
def watch(
    identity: int,
    gallery: RequiredGallery,
    name: Annotated[str, typer.Option(help="Who this is.")],
    reason: Annotated[str, typer.Option(help="Why they are watched for.")],
    expires: Annotated[str | None, typer.Option(show_default="as it is, or 30d for a new name")] = None,
) -> None:
    """Put someone whom the cameras have seen on the watchlist."""
    with open_service(gallery) as service:
        _tell(service.watch(operator(), identity, name, reason, expires))


@app.command()
def unwatch(identity: int, gallery: RequiredGallery) -> None:
    """Take someone off the watchlist. Their name stays until it expires."""
    with open_service(gallery) as service:
        _tell(service.edit(operator(), "unwatch", identity=identity))


@app.command()
def watchlist(gallery: RequiredGallery, limit: Limit = 1000, as_json: JsonOption = False) -> None:
    """List the watched people."""
    from pipeline.service.views import watchlist_page

    with open_service(gallery) as service:
        page = service.read(lambda snapshot: watchlist_page(snapshot, 0, limit))
        if as_json:
            return print(json.dumps(page))
        zone = site_zone(service)
    for person in page["identities"]:
        seen = max(
            filter(None, (person["last_seen"], (person["last_alert"] or {}).get("time"))), default=None
        )
        until = clock(person["expires"], zone)
        print(f"{title(person)}: {person['reason']}; until {until}; last seen {clock(seen, zone)}")


def _tell(answer: dict[str, Any]) -> None:
    print(f"{answer['words']} This is decision {answer['decision']}.")


def _edit(gallery: str, action: str, overrule: bool, **arguments: Any) -> None:
    from pipeline.gallery.decisions import Conflict

    with open_service(gallery) as service:
        try:
            answer = service.edit(operator(), action, overrule=overrule, **arguments)
        except Conflict as conflict:
            if not (sys.stdin.isatty() and typer.confirm(f"{conflict} Overrule it?")):
                raise InputError(f"{conflict} Nothing was changed. To go ahead, add --overrule.") from None
            answer = service.edit(operator(), action, overrule=True, **arguments)
    _tell(answer)


@app.command()
def decisions(gallery: RequiredGallery, limit: Limit = 100) -> None:
    """Print operators' verdicts, merges, splits and names, one JSON object a line."""
    from pipeline.service.views import decisions_page

    with open_service(gallery) as service:
        for decision in reversed(service.read(lambda snapshot: decisions_page(snapshot, limit))):
            print(json.dumps(decision))


@app.command()
def undo(decision: int, gallery: RequiredGallery) -> None:
    """Put back what the decision with this number changed."""
    with open_service(gallery) as service:
        print(service.undo(operator(), decision)["words"])


@app.command()
def merge(
    identity: int,
    gallery: RequiredGallery,
    absorbed: Annotated[list[int] | None, typer.Argument()] = None,
    track: Annotated[list[str] | None, typer.Option(metavar="ID", help="An undecided sighting.")] = None,
    overrule: Overrule = False,
) -> None:
    """Give the first person the others' sightings."""
    _edit(gallery, "merge", overrule, identity=identity, absorbed=absorbed or [], tracks=track or [])


@app.command()
def split(identity: int, sightings: list[str], gallery: RequiredGallery, overrule: Overrule = False) -> None:
    """Give some of a person's sightings a new number."""
    _edit(gallery, "split", overrule, identity=identity, sightings=sightings)


@app.command()
def confirm(event: str, gallery: RequiredGallery, overrule: Overrule = False) -> None:
    """Confirm the alert with this id."""
    _edit(gallery, "judge", overrule, event=event, same=True)


@app.command()
def reject(event: str, gallery: RequiredGallery, overrule: Overrule = False) -> None:
    """Reject the alert with this id, which splits the identity."""
    _edit(gallery, "judge", overrule, event=event, same=False)


@app.command()
def export(
    identities: list[int],
    gallery: RequiredGallery,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", dir_okay=False)],
    notes: Annotated[str, typer.Option(help="Your own words, for the top of the report.")] = "",
) -> None:
    """Write a case on one or several people: an HTML report, a CSV file and any clips."""
    from pipeline.service.export import export_case

    with open_service(gallery) as service, new_private_file(out) as file:
        export_case(service, operator(), identities, file, notes)


@app.command()
def folders(gallery: RequiredGallery, out: Annotated[Path, typer.Option(metavar="DIR")]) -> None:
    """Write the sightings that operators have vouched for as PERSON/CAMERA/ folders, for `reid train`."""
    from pipeline.service.reviewed import export_folders

    with open_service(gallery) as service:
        people = export_folders(service, operator(), out)
    print(f"Wrote {people.total()} sightings of {len(people)} people to {out}, where nothing expires.")


@app.command()
def film(
    gallery: RequiredGallery,
    out: Annotated[Path, typer.Option(metavar="FILE.mp4", dir_okay=False)],
    identity: Annotated[int | None, typer.Argument(help="The person whose journey it shows.")] = None,
    sighting: Annotated[str | None, typer.Option(metavar="ID")] = None,
    event: Annotated[str | None, typer.Option(metavar="ID")] = None,
) -> None:
    """Write a person's journey, a sighting or an alert as a film."""
    from pipeline.service.films import play
    from pipeline.service.scenes import choose_scenes

    with open_service(gallery) as service, new_private_file(out) as file:
        scenes = service.read(lambda snapshot: choose_scenes(snapshot, sighting, event, identity))
        file.writelines(play(service, operator(), scenes))


@app.command()
def audit(gallery: RequiredGallery, limit: Limit = 100) -> None:
    """Print who searched, exported or changed what, one JSON object a line."""
    from pipeline.gallery.audit import read_audit

    with open_service(gallery) as service:
        for entry in reversed(read_audit(service.store, "", limit)):
            print(json.dumps(entry))


@app.command()
def backup(file: Path, gallery: RequiredGallery) -> None:
    """Copy a gallery, even a running one, to a new file. The copy is an embedded gallery."""
    _copy(gallery_option(gallery), file, "backup")
    print(f"Wrote {file}. Nothing in it expires or is erased while it lies unused.")


@app.command()
def restore(file: Path, gallery: RequiredGallery) -> None:
    """Copy a backup into a new file or an empty Redis database."""
    _copy(file, gallery_option(gallery), "restore")
    print("Restored.")


def _copy(source: Path | str, target: Path | str, action: str) -> None:
    from pipeline.gallery.audit import audit_row
    from pipeline.gallery.backup import copy_gallery
    from pipeline.gallery.opening import open_store

    with closing(open_store(source, create=False)) as old, closing(open_store(target)) as new:
        copy_gallery(old, new)
        (old if action == "backup" else new).post(audit_row(operator(), action))
