"""The data that the page's script reads, as blocks of JSON, deflated and in base64.

The ranking is always whole. Judgments, texts and reasons then share the room that is left. Each is packed
from both ends of the ranking inwards, so that what does not fit belongs to a known stretch in the middle.
"""

import zlib
from base64 import b64encode
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pairwise_pipeline.judge.verdicts import BARE_ANSWERS, BARE_VERDICTS
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.report.contents import Page

ROOM = 8_500_000
"""Bytes for all blocks. The rest of a 10 MB page is for its HTML."""
MOST_UNPACKED = 16_000_000
"""Bytes of one part before packing, which bounds the time to write it and to open it."""
_BLOCK_BYTES = 200_000
_JUDGMENT_BYTES = 10
_BARE_BYTES = max(map(len, BARE_VERDICTS)) + len("\r\n")


class Packed(NamedTuple):
    blocks: list[str]
    # The rows of the ranking, from 0 and without the end, for which something was left out.
    lacks: tuple[int, int] | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.blocks))


def pack(page: Page, columns: dict[str, Any]) -> dict[str, Packed]:
    ids = page.scores["ID"].astype(str).tolist()
    n = len(ids)
    # Each row's turn: the best, the worst, the second best, the second worst...
    turn = np.minimum(2 * np.arange(n), 2 * np.arange(n)[::-1] + 1)
    source, table = _judgments(page.judgments, ids, turn)
    parts = {"ranking": Packed([_deflate(columns)])}

    def add(name: str, turns: Ints, sizes: Ints, block: Callable[[slice], Any], share: float = 1) -> int:
        blocks, done = _fill(sizes, block, share * (ROOM - sum(part.size for part in parts.values())))
        first_cut = int(turns[done]) if done < len(turns) else None
        parts[name] = Packed(
            blocks, None if first_cut is None else ((first_cut + 1) // 2, n - first_cut // 2)
        )
        return done

    turns, sizes = turn[table[0]], np.full(len(source), _JUDGMENT_BYTES)
    kept = add("judgments", turns, sizes, lambda rows: table[:, rows].tolist())
    if not page.reasons:
        return parts
    sizes = np.concatenate([np.empty(0, np.int64), *map(_reason_sizes, page.reasons())])[source]
    explained = np.flatnonzero(sizes)

    if page.texts:
        order = np.argsort(turn)
        texts = [page.texts.get(ids[row], "") for row in order.tolist()]
        lengths, share = np.array([len(text) for text in texts]), 0.6 if len(explained) else 1
        add("texts", turn[order], lengths, lambda rows: [order[rows].tolist(), texts[rows]], share)

    if len(explained):
        wanted = explained[(explained < kept) & (np.cumsum(sizes[explained]) <= MOST_UNPACKED)]
        said = _take(page.reasons(), len(page.judgments), source[wanted])

        def reasons(rows: slice) -> list[Any]:
            contents, thoughts = (column[rows].to_pylist() for column in said.columns)
            return [wanted[rows].tolist(), [_without_verdict(text) for text in contents], thoughts]

        add("reasons", turns[explained], sizes[wanted], reasons)
    return parts


def _judgments(judgments: pa.Table, ids: list[str], turn: Ints) -> tuple[Ints, Ints]:
    """The judgments' row numbers in packing order, and three rows of values for them.

    These are the sample whose turn comes sooner, the other one's distance from it in the ranking, and
    8 × the round, plus 4 for a tie, plus 2 if the sooner was shown first, plus 1 if it won.
    """
    names = pa.chunked_array([*judgments["ID1"].chunks, *judgments["ID2"].chunks], judgments["ID1"].type)
    first, second = pc.index_in(names, pa.array(ids, names.type)).fill_null(-1).to_numpy().reshape(2, -1)
    leads = turn[first] < turn[second]
    own, other = np.where(leads, first, second), np.where(leads, second, first)
    verdict = judgments["better_sample"]
    won = pc.equal(verdict, "SAMPLE_1").fill_null(False).to_numpy() == leads
    rounds = judgments["round"].to_numpy() if "round" in judgments.column_names else 0
    code = 8 * rounds + 4 * verdict.is_null().to_numpy() + 2 * leads + won
    # A large study's provisional tables are written at different times, and may differ in their samples.
    known = np.flatnonzero((first >= 0) & (second >= 0))
    source = np.sort(turn[own[known]] * len(first) + known) % max(len(first), 1)
    return source, np.stack([own, other - own, code])[:, source]


def _reason_sizes(reasons: pa.RecordBatch) -> Ints:
    """Bytes of what the judge wrote, or 0 where that is only the verdict."""
    content, thoughts = (
        pc.binary_length(reasons[name]).fill_null(0).to_numpy().astype(np.int64)
        for name in ("content", "thoughts")
    )
    explained = content > _BARE_BYTES
    # Only short ones can be a verdict with its margin.
    if (explained & (content <= max(map(len, BARE_ANSWERS)))).any():
        bare = pc.is_in(reasons["content"], pa.array(list(BARE_ANSWERS), reasons["content"].type))
        explained &= ~bare.to_numpy(zero_copy_only=False)
    sizes: Ints = np.where(explained | (thoughts > 0), content + thoughts, 0)
    return sizes


def _take(chunks: Iterable[pa.RecordBatch], count: int, rows: Ints) -> pa.Table:
    """These of the chunks' `count` rows, in this order."""
    chosen, kept, start = np.zeros(count, bool), [], 0
    chosen[rows] = True
    for chunk in chunks:
        kept.append(chunk.filter(chosen[start : start + len(chunk)]))
        start += len(chunk)
    return pa.Table.from_batches(kept).take(np.cumsum(chosen)[rows] - 1)


def _without_verdict(content: str | None) -> str:
    text = (content or "").strip()
    reason, start, rest = text.rpartition("<BETTER_SAMPLE>")
    return reason.rstrip() if start + rest in BARE_ANSWERS else text


def _fill(sizes: Ints, block: Callable[[slice], Any], room: float) -> tuple[list[str], int]:
    """Blocks of the leading items, while they fit. Returns them and the number of items that they hold."""
    ends = np.cumsum(sizes)
    marks = np.arange(0, MOST_UNPACKED + 1, _BLOCK_BYTES)
    blocks, done = [], 0
    for start, stop in pairwise(np.unique(np.searchsorted(ends, marks, side="right") * (marks > 0)).tolist()):
        packed = _deflate(block(slice(start, stop)))
        if (room := room - len(packed)) < 0:
            break
        blocks.append(packed)
        done = stop
    return blocks, done


def _deflate(value: Any) -> str:
    return b64encode(zlib.compress(msgspec.json.encode(value), 1)).decode()
