"""Copying a gallery between stores of either kind, even while it is being written."""

from itertools import islice

from pipeline.gallery import codec, tables
from pipeline.gallery.gallery import take_lease
from pipeline.gallery.reading import changes_between, existing_head, read_head
from pipeline.gallery.store import Store, StoreError, row, rows
from stages.errors import InputError

_MOST_PASSES = 200


def copy_gallery(source: Store, target: Store) -> None:
    """The target becomes a gallery only with the last write, so an interrupted copy can be run again."""
    head = existing_head(source)
    take_lease(target)
    if read_head(target):
        raise InputError("There is a gallery at the destination already. Choose a new file or database.")
    for table in tables.LASTING:
        target.write({(table, key): None for key, _ in rows(target, table)})
        remaining = (each for each in rows(source, table) if (table, each[0]) != tables.HEAD)
        while batch := list(islice(remaining, 200)):
            target.write({(table, key): value for key, value in batch})
    for _ in range(_MOST_PASSES):
        copied, head = head["version"], existing_head(source)
        if head["version"] == copied:
            return target.write({tables.HEAD: codec.as_json(head)})
        if (changed := changes_between(source, copied, head["version"])) is None:
            break
        target.write({key: row(source, *key) for key in changed if key[0] in tables.LASTING})
    raise StoreError("The gallery changes faster than it can be copied. Try again at a quieter time.")
