"""Saying where in a study file a mistake is."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Put a key, or a file's name, in front of any message about bad input."""
    try:
        yield
    except FileNotFoundError as error:
        raise ValueError(f"{key}: {error.filename} is missing") from None
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
