"""Getting at a user's file, on a disk or in a bucket: its bytes, its text, and why not."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.limits import check_bytes

AnyPath = str | Path | UPath

# A guess outside these is offered to the user, not acted on: one old code page looks much like another.
TRUSTED_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
OTHER_ENCODINGS = [
    *(f"cp{page}" for page in (874, 932, 949, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 1258)),
    *("gb18030", "big5", "mac-roman"),
]


NOT_CP1252 = b"\x81\x8d\x8f\x90\x9d"
RTF_START = b"{\\rtf"
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "icon\r", "$recycle.bin")


class NeedsSetting(InputError):
    """The message offers a setting, such as the encoding, as a way out."""


class NoText(Exception):
    """The document is sound, but gives no writing to judge. The message says why."""


def is_clutter(name: str) -> bool:
    """Hidden, system, lock and backup files."""
    lower = name.lower()
    return lower in SYSTEM_NAMES or name.startswith((".", "~$")) or lower.endswith((".tmp", ".bak", "~"))


def setting(name: str) -> str:
    """An option as a message names it: the same reader serves study.toml and the command line."""
    return f"{name} (--{name.replace('_', '-')})"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(value: str) -> str:
    shown = printable(value[:60])
    return f'"{shown}..."' if len(value) > 60 else f'"{shown}"'


@contextmanager
def reading(path: UPath) -> Iterator[None]:
    """Turn the system's refusals into messages."""
    try:
        yield
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{path}: there is no such file or folder. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror or error}. "
            "Check its permissions, and close any program that has it open."
        ) from None


@contextmanager
def parsing(
    name: str, kind: str, fix: str = "Copy its content into a new file, without a password."
) -> Iterator[None]:
    """Report a library's failure on a binary format. Damaged bytes can raise nearly any type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} cannot be opened as {kind} ({error}). It may be damaged, protected by a password, or "
            f"another kind of file under this ending. {fix}"
        ) from None


def read_bytes(path: UPath, limit: int) -> bytes:
    with reading(path):
        check_bytes(path.name, path.stat().st_size, limit)
        return path.read_bytes()


@contextmanager
def open_text(name: str, data: bytes, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """The bytes as lines that end in \\n, however they were saved."""
    encoding = encoding or encoding_of(name, data)
    fix = f"Save it as UTF-8, or set {setting('encoding')} to the one it has, such as cp1252."
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding)
    except LookupError:
        raise NeedsSetting(f"{name}: {quoted(encoding)} is not the name of an encoding. {fix}") from None
    try:
        if text.read(1) != "\ufeff":
            text.seek(0)
        yield text
    except UnicodeError:
        line = data.decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        raise NeedsSetting(
            f"{name}: line {line} is not valid {encoding}, and may hold a stray character. {fix}"
        ) from None


def encoding_of(name: str, data: bytes) -> str:
    guess = _detect(data)
    if guess is None:
        raise NeedsSetting(
            f"{name} is not plain text: it is another kind of file, or holds control characters (NUL). "
            f"Save it again as UTF-8 text, or set {setting('encoding')}."
        )
    if guess not in TRUSTED_ENCODINGS and _detect(data.translate(None, NOT_CP1252)) == "cp1252":
        return "cp1252"  # It has stray bytes, and reading it reports the line of the first.
    if guess not in TRUSTED_ENCODINGS:
        raise NeedsSetting(
            f"{name} is not in UTF-8, and its encoding is uncertain. Save it as UTF-8, or set "
            f"{setting('encoding')}: the best guess is {guess}, and Windows in Western languages uses cp1252."
        )
    if guess == "cp1252" and re.search(rb"\xc3[\xa0-\xbf]|\xe2\x80[\x90-\xa6]", data):
        # Part of it has UTF-8's accents or punctuation. Read as UTF-8, it is refused at the first other line.
        return "utf-8"
    return guess


def _detect(data: bytes) -> str | None:
    return chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=TRUSTED_ENCODINGS + OTHER_ENCODINGS,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
