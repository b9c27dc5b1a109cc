"""Annotate a job for vramshim, the flight recorder for GPU memory, and read its recordings."""

from vramshim._errors import Error

__all__ = ["Error"]
