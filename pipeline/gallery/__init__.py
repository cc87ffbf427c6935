"""The gallery, in a file or in Redis: one writer, and snapshots for any number of readers."""
