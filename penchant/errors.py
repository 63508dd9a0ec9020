"""The failure that a user can act on."""


class PenchantError(Exception):
    """A failure whose message names the cause and the remedy. It is shown without a traceback."""
