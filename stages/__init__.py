"""The algorithms: arrays and records in, arrays and records out."""

from stages.quiet import silence_libraries

# Here, so that it precedes the import of any library by any stage.
silence_libraries()
