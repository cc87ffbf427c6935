"""The errors that are shown to users as one message, without a traceback."""


class ReidError(Exception):
    """A failure whose message names the cause. Commands exit with status 1."""


class InputError(ReidError, ValueError):
    """Bad arguments, settings or data. Commands exit with status 2."""
