"""What this package raises."""


class Error(Exception):
    """Something could not be read, measured or sent. The message says why, and what to do."""

    __module__ = "vramshim"
