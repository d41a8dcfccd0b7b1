"""The one kind of error that is shown to users without a traceback."""


class DanteError(Exception):
    """Something that the user can mend. The message names the culprit and the cause."""


class Transient(DanteError):
    """A failure that may pass by itself, such as a server that is down."""
