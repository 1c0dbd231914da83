"""A path or a bucket's address, as a user typed it."""

import os
from typing import Any

from upath import UPath

from pairwise_pipeline.errors import InputError


def address(path: Any) -> UPath:
    try:
        found = UPath(os.path.expanduser(path) if isinstance(path, str) else path)
        if found.protocol:
            _ = found.fs
    except (ValueError, ImportError):
        raise InputError(
            f"{path} cannot be reached. Give a path on this machine, or an s3:// address, which needs the "
            "project's cluster extra."
        ) from None
    return found
