"""Copies a gallery between stores of either kind, even while it is being written."""

from functools import partial

from pipeline.gallery import format_1, tables
from pipeline.gallery.opening import take_lease
from pipeline.gallery.reading import existing_head, json_rows, read_head
from pipeline.gallery.store import (
    Changes,
    Snapshot,
    Span,
    Store,
    StoreError,
    Table,
    all_keys,
    chunks,
    numbered,
    row,
    rows,
)
from stages.errors import InputError

_TABLES = {table.name: table for table in (*format_1.TABLES, *tables.LASTING)}


def copy_gallery(source: Store, target: Store) -> None:
    """Copies every lasting row.

    The target becomes a gallery only with the last write, so an interrupted copy can be run again.
    """
    version, changed = existing_head(source).version, {tables.HEAD}
    take_lease(target)
    if read_head(target):
        raise InputError("There is a gallery at the destination already. Choose a new file or database.")
    for table in _TABLES.values():
        for left_over in chunks(all_keys(target, Span(table))):
            target.write({(table, key): None for key in left_over})
        for chunk in chunks(rows(source, table), 200):
            target.write({(table, key): value for key, value in chunk if (table, key) != tables.HEAD}, True)
            version, lately = source.read(partial(_changed_since, version=version))
            changed |= lately

    def latest(snapshot: Snapshot) -> Changes:
        return {key: row(snapshot, *key) for key in changed | _changed_since(snapshot, version)[1]}

    target.write(source.read(latest), True)


def _changed_since(snapshot: Snapshot, version: int) -> tuple[int, set[tuple[Table, str]]]:
    """The present version, and the rows in which it differs from that one."""
    head = existing_head(snapshot)
    present, table = head.version, format_1.JOURNAL if head.format == 1 else tables.JOURNAL
    journal = json_rows(snapshot, Span(table, low=numbered(version + 1)))
    if len(journal) != present - version:
        raise StoreError("The gallery changes faster than it can be copied. Try again at a quieter time.")
    written = (change for changes in journal.values() for change in changes)
    return present, {(_TABLES[name], key) for name, key in written if name in _TABLES}
