"""`reid identities`."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.commands.options import (
    GalleryOption,
    JsonOption,
    RequiredGallery,
    gallery_option,
    open_service,
    operator,
)
from pipeline.printing import clock, print_sightings, title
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
    for person in page["identities"]:
        cameras = ", ".join(person["cameras"]) or "no camera"
        seen = f"{person['sighting_count']} sightings on {cameras}"
        print(f"{title(person)}: {seen}; last {clock(person['last_seen'])}")
    print(f"{len(page['identities'])} of {page['total']} people.")


@app.command()
def show(identity: int, gallery: RequiredGallery, limit: Limit = 1000, as_json: JsonOption = False) -> None:
    """List a person's sightings."""
    from pipeline.service.views import person_page

    with open_service(gallery) as service:
        person = service.read(lambda snapshot: person_page(snapshot, identity, 0, limit))
    if as_json:
        return print(json.dumps(person))
    print(
        title(person) + (f", until {clock(person['expires'])}. {person['reason']}" if person["name"] else "")
    )
    print_sightings(reversed(person["sightings"]))


@app.command()
def events(gallery: RequiredGallery, identity: int | None = None, limit: Limit = 100) -> None:
    """Print the last events, one JSON object a line."""
    from pipeline.service.event_views import events_page

    with open_service(gallery) as service:
        page = service.read(lambda snapshot: events_page(snapshot, limit, identity=identity))
    for event in reversed(page["events"]):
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


def _edit(gallery: str, action: str, overrule: bool, **arguments: Any) -> None:
    from pipeline.gallery.decisions import Conflict

    with open_service(gallery) as service:
        try:
            answer = service.edit(operator(), action, overrule=overrule, **arguments)
        except Conflict as conflict:
            if not (sys.stdin.isatty() and typer.confirm(f"{conflict} Overrule it?")):
                raise InputError(f"{conflict} Nothing was changed. To go ahead, add --overrule.") from None
            answer = service.edit(operator(), action, overrule=True, **arguments)
    print(f"Done: {title(answer)}. This is decision {answer['decision']}.")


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
        service.undo(operator(), decision)
    print(f"Decision {decision} is undone.")


@app.command()
def merge(identity: int, absorbed: int, gallery: RequiredGallery, overrule: Overrule = False) -> None:
    """Give the first person the second's sightings."""
    _edit(gallery, "merge", overrule, identity=identity, absorbed=absorbed)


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
    identity: int,
    gallery: RequiredGallery,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", dir_okay=False)],
) -> None:
    """Write a case: an HTML report, a CSV file and any clips."""
    from pipeline.service.export import export_case

    if out.exists():
        raise InputError(f"{out} exists. Choose another --out.")
    with (
        open_service(gallery) as service,
        open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
    ):
        try:
            export_case(service, operator(), identity, file)
        except BaseException:
            out.unlink()
            raise
    print(f"Wrote {out}.")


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
