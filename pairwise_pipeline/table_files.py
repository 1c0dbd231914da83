"""Result tables on disk: CSV that is safe to open in a spreadsheet, and Parquet with exact values."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from upath import UPath

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.readers.files import AnyPath
from pairwise_pipeline.readers.tables.table import FORMULA_START

ROWS_PER_CHUNK = 8192
NEGATIVE_NUMBER = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def csv_bytes(frame: pd.DataFrame | pa.Table) -> bytes:
    """UTF-8 without a byte-order mark, which many readers would take for part of the first header."""
    table, buffer = _arrow(frame), io.BytesIO()
    _write_csv(table.schema, table.to_batches(ROWS_PER_CHUNK), buffer)
    return buffer.getvalue()


def write_table(folder: AnyPath, name: str, parts: Iterable[pd.DataFrame | pa.Table]) -> None:
    """Write `name.parquet` and `name.csv` from one part or more, which are never in memory together."""
    tables, exact = map(_arrow, parts), UPath(folder) / f"{name}.parquet"
    first = next(tables)
    with replacing_result(exact) as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    with replacing_result(UPath(folder) / f"{name}.csv") as file:
        _write_csv(first.schema, read_chunks(exact), file)


def read_parquet(path: UPath, columns: list[str] | None = None) -> pa.Table:
    with newest(path).open("rb") as file:
        # An Arrow thread that lets go of a Python file late can abort the process as it exits.
        return pq.ParquetFile(file, pre_buffer=False).read(columns, use_threads=False)


def read_result(folder: UPath, name: str, columns: list[str] | None = None) -> pa.Table:
    return read_parquet(folder / f"{name}.parquet", columns)


def write_optional(folder: UPath, tables: Mapping[str, pd.DataFrame | None], simulated: bool) -> list[str]:
    """Returns the files written. A table that is None is removed, so that nobody acts on an old one."""
    files: list[str] = []
    for name, table in tables.items():
        both = [f"{name}.csv", f"{name}.parquet"]
        if table is not None:
            write_table(folder, name, [table.assign(simulated=simulated)])
            files += both
        elif (folder / both[1]).exists():
            # Windows does not remove a file that is open in Excel. The next writing tries again.
            with suppress(PermissionError):
                for file in both:
                    beside(folder / file).unlink(missing_ok=True)
                    (folder / file).unlink(missing_ok=True)
    return files


def read_chunks(path: UPath, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with newest(path).open("rb") as file:
        parquet = pq.ParquetFile(file, pre_buffer=False)
        yield from parquet.iter_batches(ROWS_PER_CHUNK, columns=columns, use_threads=False)


def write_atomically(path: AnyPath, data: bytes) -> None:
    """A reader finds the old file or the new one, never a part. Missing folders are made."""
    with replacing_result(UPath(path)) as file:
        file.write(data)


def beside(path: UPath) -> UPath:
    """Where a result goes while its own file is open in a program that locks it, as Excel does on Windows."""
    return path.with_suffix(f".new{path.suffix}")


def newest(path: UPath) -> UPath:
    return beside(path) if beside(path).exists() else path


def put_in_place(path: UPath) -> None:
    if beside(path).exists():
        with suppress(PermissionError):
            beside(path).replace(path)


@contextmanager
def replacing_result(path: UPath) -> Iterator[IO[bytes]]:
    with replacing(path if path.protocol else beside(path)) as file:
        yield file
    put_in_place(path)


@contextmanager
def replacing(path: UPath) -> Iterator[IO[bytes]]:
    """A file to write, which takes `path`'s place if the block ends well. Do not nest two in one folder."""
    try:
        if path.protocol in ("", "file", "local"):
            with _replacing_on_disk(Path(path.path)) as file:
                yield file
        else:
            # Closing an upload publishes it, even after an error, so it starts once the content is whole.
            buffer = io.BytesIO()
            yield buffer
            path.write_bytes(buffer.getvalue())
    except OSError as error:
        raise Stopped(
            f"{path} cannot be written: {error.strerror or error}. Check the free space and the permissions, "
            "close any program that has the file open, and run again."
        ) from error


@contextmanager
def _replacing_on_disk(target: Path) -> Iterator[IO[bytes]]:
    target.parent.mkdir(parents=True, exist_ok=True)
    # One fixed name, so that the next write takes over what a killed one left.
    temporary = target.with_name(f".{target.name.replace('.new.', '.')}.tmp")
    with ExitStack() as cleanup:
        if sys.platform != "win32":
            import fcntl

            # Writers take turns. Locking the folder itself leaves no lock file among the user's results.
            folder = os.open(target.parent, os.O_RDONLY)
            cleanup.callback(os.close, folder)
            with suppress(OSError):  # Some network disks cannot lock a folder.
                fcntl.flock(folder, fcntl.LOCK_EX)
        cleanup.callback(temporary.unlink, missing_ok=True)
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)


def _arrow(table: pd.DataFrame | pa.Table) -> pa.Table:
    return pa.Table.from_pandas(table, preserve_index=False) if isinstance(table, pd.DataFrame) else table


def _write_csv(schema: pa.Schema, chunks: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    names = _guarded(pa.array(schema.names, pa.string())).to_pylist()
    # The header goes with no rows, as an empty table has no chunks.
    for number, chunk in enumerate(chain([schema.empty_table()], chunks)):
        guarded = pa.table([_guarded(column) for column in chunk.columns], names)
        pyarrow.csv.write_csv(guarded, file, pyarrow.csv.WriteOptions(include_header=not number))


def _guarded(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """An apostrophe before what would run as a formula; `'=a` gets one too, so that it can be undone."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.match_substring_regex(column, f"^'*{FORMULA_START}")
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
