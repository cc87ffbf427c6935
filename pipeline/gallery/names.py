"""The names that operators have given to people."""

from dataclasses import dataclass, field

from pipeline.gallery import tables
from pipeline.gallery.reading import json_row, json_rows
from pipeline.gallery.store import Snapshot, numbered


@dataclass(frozen=True)
class Name:
    """A person's name, and what goes with it.

    Attributes:
        kept: serial numbers. While they are this person's, these sightings outlast the gallery's retention.
        identities: every number that has had this name, by which the events that hold it are found.
        decisions: those that have changed it, whose records hold its earlier forms.
    """

    name: str
    reason: str
    expires_at: float
    watched: bool
    kept: list[int]
    identities: list[int] = field(default_factory=list)
    decisions: list[int] = field(default_factory=list)


def read_names(snapshot: Snapshot) -> dict[int, Name]:
    return {int(key): Name(**facts) for key, facts in json_rows(snapshot, tables.NAMES).items()}


def read_name(snapshot: Snapshot, identity: int | None) -> Name | None:
    facts = json_row(snapshot, tables.NAMES, numbered(identity)) if identity else None
    return Name(**facts) if facts else None
