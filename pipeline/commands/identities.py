"""`reid identities`."""

import json
import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from pipeline.commands.options import (
    GalleryOption,
    JsonOption,
    RequiredGallery,
    gallery_option,
    open_desk,
    operator,
)
from pipeline.commands.printing import clock, print_sightings, title
from stages.errors import InputError

app = typer.Typer(help="List, edit, export and back up a gallery's people.")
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
    from pipeline.desk.views import people_page

    with open_desk(gallery) as desk, desk.current() as held:
        page = people_page(held, 0, limit, name)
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
    from pipeline.desk.views import person_page

    with open_desk(gallery) as desk, desk.current() as held:
        person = person_page(held, identity, 0, limit)
    if as_json:
        return print(json.dumps(person))
    print(
        title(person) + (f", until {clock(person['expires'])}. {person['reason']}" if person["name"] else "")
    )
    print_sightings(reversed(person["sightings"]))


@app.command()
def events(gallery: RequiredGallery, identity: int | None = None, limit: Limit = 100) -> None:
    """Print the last events, one JSON object a line."""
    from pipeline.desk.views import events_page

    with open_desk(gallery) as desk, desk.current() as held:
        for event in reversed(events_page(held, limit, identity=identity)["events"]):
            print(json.dumps(event))


@app.command("name")
def set_name(
    identity: int,
    name: Annotated[str, typer.Argument(help='"" removes it.')],
    gallery: RequiredGallery,
    reason: str = "",
    expires: str = "30d",
) -> None:
    """Name a person. Their latest sightings are kept until the name expires."""
    with open_desk(gallery) as desk:
        desk.name(operator(), identity, name, reason, expires)


def _edit(gallery: str, action: str, **arguments: Any) -> None:
    with open_desk(gallery) as desk:
        print(f"Done: {title(desk.edit(operator(), action, **arguments))}.")


@app.command()
def merge(identity: int, absorbed: int, gallery: RequiredGallery) -> None:
    """Give the first person the second's sightings."""
    _edit(gallery, "merge", identity=identity, absorbed=absorbed)


@app.command()
def split(identity: int, sightings: list[str], gallery: RequiredGallery) -> None:
    """Give some of a person's sightings a new number."""
    _edit(gallery, "split", identity=identity, sightings=sightings)


@app.command()
def confirm(event: str, gallery: RequiredGallery) -> None:
    """Confirm the alert with this id."""
    _edit(gallery, "judge", event=event, same=True)


@app.command()
def reject(event: str, gallery: RequiredGallery) -> None:
    """Reject the alert with this id, which splits the identity."""
    _edit(gallery, "judge", event=event, same=False)


@app.command()
def export(
    identity: int,
    gallery: RequiredGallery,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", dir_okay=False)],
) -> None:
    """Write a case: an HTML report, a CSV file and any clips."""
    from pipeline.desk.export import export_case

    if out.exists():
        raise InputError(f"{out} exists. Choose another --out.")
    with (
        open_desk(gallery) as desk,
        open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
    ):
        try:
            export_case(desk, operator(), identity, file)
        except BaseException:
            out.unlink()
            raise
    print(f"Wrote {out}.")


@app.command()
def audit(gallery: RequiredGallery, limit: Limit = 100) -> None:
    """Print who searched, exported or changed what, one JSON object a line."""
    from pipeline.gallery.audit import read_audit

    with open_desk(gallery) as desk:
        for entry in reversed(read_audit(desk.store, "", limit)):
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
    from pipeline.gallery.store import open_store

    with closing(open_store(source, create=False)) as old, closing(open_store(target)) as new:
        copy_gallery(old, new)
        (old if action == "backup" else new).post(audit_row(operator(), action))
