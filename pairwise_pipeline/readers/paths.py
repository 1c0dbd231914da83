"""A path or a bucket's address, as a user typed it."""

import os
import re
import shlex
import sys
from typing import Any

from upath import UPath

from pairwise_pipeline.errors import InputError


def address(path: Any) -> UPath:
    try:
        found = UPath(os.path.expanduser(path) if isinstance(path, str) else path)
        if found.protocol:
            _ = found.fs
    except TypeError:
        raise InputError(
            f"A {type(path).__name__} is not a path. Give the path of a file or folder."
        ) from None
    except ValueError, ImportError:
        raise InputError(
            f"{path} cannot be reached. Give a path on this machine, or an s3:// address, which needs the "
            "project's cluster extra."
        ) from None
    return found


def shell_word(path: object) -> str:
    """A path as it is typed in a command. Windows takes double quotation marks, and keeps its backslashes."""
    if sys.platform == "win32":
        return str(path) if re.fullmatch(r"[\w.:/\\-]+", str(path)) else f'"{path}"'
    return shlex.quote(str(path))
