"""Errors as users see them: a message, and never a traceback."""

import os


class Problem(Exception):
    """The job, or a part of it, cannot be done. The text names the place, the cause and the next step."""


REPORT_IT = "Please report it. With ADFMIG_DEBUG=1, the command shows the traceback."


def our_fault(error: Exception) -> str:
    """Where an unexpected error arose. Its own text is left out, since that can quote users' files."""
    if os.environ.get("ADFMIG_DEBUG"):
        raise error
    return f"{type(error).__name__} at {origin(error)}"


def origin(error: Exception) -> str:
    """Its file and line. They stay on the error, whose traceback does not reach another process."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return str(vars(error).setdefault("_origin", f"{os.path.basename(frame.filename)}:{frame.lineno}"))
