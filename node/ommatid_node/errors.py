"""Errors that a user can act on. Commands print them as one line, with no traceback."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class OmmatidError(Exception):
    """The message names the cause and, where there is one, the fix."""


class AbsentError(OmmatidError):
    """There is no such model, site, object or file."""


class DamagedError(OmmatidError):
    """A stored file is there, but is cut short, altered or incomplete."""


class OlderFormatError(OmmatidError):
    """A stored file has a format from before the first that this version reads."""


class NewerFormatError(OmmatidError):
    """A stored file comes from a later version."""


class PayloadError(OmmatidError):
    """A payload is malformed, or was made under another profile."""


@contextmanager
def _standard_output() -> Iterator[None]:
    """Print UTF-8 in any locale, and meet a closed pipe or a full disk here rather than at exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again
            raise


@contextmanager
def reported_in_one_line(program: str) -> Iterator[None]:
    """Turn what users can cause into a line on standard error and a nonzero exit."""
    warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata, and sizes that we allow
    try:
        with _standard_output():
            yield
    except BrokenPipeError:  # The reader, such as `head`, has left.
        sys.exit(141)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"{program}: {place}{error.strerror or error}")
    except OmmatidError as error:
        sys.exit(f"{program}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
