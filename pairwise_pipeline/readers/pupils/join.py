"""Which row of the roster each sample belongs to: by an ID, and by name only where there is nothing else."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.documents.submissions import platform_ids
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.pupils.names import (
    Writer,
    letters,
    name_in,
    short_forms,
    whole_forms,
    words_in,
)
from pairwise_pipeline.readers.pupils.roster import Roster
from pairwise_pipeline.readers.tables.columns import ID_WORDS, header_key, named_like
from pairwise_pipeline.wording import listed

_LONGEST_NAME = 7
# For each sample, the rows that it could belong to.
Candidates = list[set[int]]


class Join(NamedTuple):
    # Each sample's row. It is None if there is none, or more than one.
    rows: list[int | None]
    # The samples that fit several pupils, and the rows of those pupils.
    unclear: dict[str, set[int]]
    id_column: str | None


def join(roster: Roster, ids: Sequence[str], writers: Sequence[Writer], id_header: str | None) -> Join:
    """`id_header` is the samples' column of IDs, if any."""
    on_platform = [platform_ids(id_) for id_ in ids]
    keys = [[*own, _key(id_)] for id_, own in zip(ids, on_platform, strict=True)]
    by_name = _by_name(roster, writers)
    column, by_id = _by_id(roster, keys, by_name, id_header)
    found = [
        rows if rows or (column and own) else named
        for rows, named, own in zip(by_id, by_name, on_platform, strict=True)
    ]
    # Two accounts under one name are two people, even if the roster lists only one.
    accounts = defaultdict[int, set[str]](set)
    for rows, own in zip(found, on_platform, strict=True):
        for row in rows:
            accounts[row].update(own[:1])
    unclear = {
        id_: rows
        for id_, rows in zip(ids, found, strict=True)
        if len(rows) > 1 or any(len(accounts[row]) > 1 and not column for row in rows)
    }
    if not any(found):
        raise InputError(
            f"No sample belongs to a row of {roster.file}. The samples are called "
            f"{listed(map(quoted, ids), 2)}, and its columns are "
            f"{listed(map(quoted, roster.table.columns), 8)}. "
            "Give the list of this class, with a column of these IDs or of the writers' full names."
        )
    certain = [
        min(each) if each and id_ not in unclear else None for id_, each in zip(ids, found, strict=True)
    ]
    return Join(certain, unclear, column)


def _key(cell: str) -> str:
    """Brightspace puts # before an ID, and programs drop a number's leading zeros or add .0 to it."""
    key = cell.casefold().removeprefix("#").removesuffix(".0")
    return key.lstrip("0") or key if key.isdigit() else key


def _by_id(
    roster: Roster, keys: list[list[str]], by_name: Candidates, id_header: str | None
) -> tuple[str | None, Candidates]:
    """The column that joins the most samples."""
    table, joins = roster.table, dict[str, Candidates]()
    headers = [header for header in table.columns if header not in roster.name_columns]
    usual = [h for h in headers if header_key(h) in ("id", header_key(id_header or "id"))]
    telling = {*usual, table.columns[0], *named_like(headers, ID_WORDS | {"number", "username", "code"})}
    for header in [roster.id_column] if roster.id_column else headers:
        # Marks can equal the samples' numbers by chance.
        if not (roster.id_column or header in telling or table[header].str.contains(r"[A-Za-z]").any()):
            continue
        rows, is_first = defaultdict[str, set[int]](set), header == table.columns[0]
        for row, cell in zip(table.index.tolist(), table[header].tolist(), strict=True):
            rows[_key(cell)].add(row)
            # Moodle's worksheet says "Participant 90417", in the teacher's language.
            if is_first and (number := re.fullmatch(r"\D{6,}?(\d+)", cell)):
                rows[f"participant {number[1]}"].add(row)
        found = [next((rows[key] for key in own if key in rows), set[int]()) for own in keys]
        # A school's own numbers can equal a platform's by chance, and then the names disagree.
        agree = [bool(each & named) for each, named in zip(found, by_name, strict=True) if each and named]
        if any(found) and (roster.id_column or 2 * sum(agree) >= len(agree)):
            joins[header] = found
    if not joins:
        return None, [set() for _ in keys]
    most = max(sum(map(bool, found)) for found in joins.values())
    best = [header for header, found in joins.items() if sum(map(bool, found)) == most]
    best = [header for header in best if header in usual] or best
    if any(joins[header] != joins[best[0]] for header in best):
        raise InputError(
            f"{roster.file}: each of {listed(map(quoted, best))} could hold the samples' IDs. "
            "Choose one as id_column under [roster] in study.toml, or remove the others from the file."
        )
    return best[0], joins[best[0]]


def _by_name(roster: Roster, writers: Sequence[Writer]) -> Candidates:
    if not (roster.name_columns and any(words_in(name or label) for name, label in writers)):
        return [set() for _ in writers]
    exact, whole, short, lone = (defaultdict[str, set[int]](set) for _ in range(4))
    for row, name in zip(roster.names.index.tolist(), roster.names.tolist(), strict=True):
        given_first = "".join(name.split(",", 1)[::-1])
        for index, forms in (
            (exact, [letters(given_first)]),
            (whole, whole_forms(name)),
            (short, short_forms(name)),
            (lone, map(letters, name.split())),
        ):
            for form in filter(None, forms):
                index[form].add(row)

    def rows(name: str, label: str) -> set[int]:
        # Only a platform or a column gives names in a fixed order. Canvas and a comma put the surname first.
        if not name.islower() and "," not in name and (same := exact.get(letters(name))):
            return same
        words = words_in(name or label)
        for size in range(min(len(words), _LONGEST_NAME), 0, -1):
            runs = ["".join(words[at : at + size]) for at in range(len(words) - size + 1)]
            if found := {row for run in runs for row in whole.get(run, ())}:
                # In "Zara - Victor Hugo", the full name can be the title, and Zara the writer.
                others = [words[end] for end in (0, -1) if label and runs[end] not in whole]
                return found.union(*(lone.get(word, ()) for word in others if word[1:]))
        form = letters(name or name_in(label))
        return exact.get(form) or short.get(form) or set()

    return [rows(*writer) for writer in writers]
