"""How many requests each group of a study makes. No NumPy here, as in `plan`."""

from collections.abc import Sequence

from pairwise_pipeline.ranking.pairing.plan import Design, request_counts, reversed_on_top


def group_counts(design: Design, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Each group's distinct pairs, and how many of them are also asked in the other order.

    The design applies to each group by itself, except that `n_pairs` is the whole study's.
    """
    if design.n_pairs is None:
        by_size = {size: request_counts(design, size) if size > 1 else (0, 0) for size in set(sizes)}
        counts = [by_size[size] for size in sizes]
    else:
        shares = _share_out(int(design.n_pairs), sizes)
        counts = [(pairs, reversed_on_top(pairs, design.reversed_share)) for pairs in shares]

    # A small group's reversed share rounds to nothing, so such groups take turns to have one reversed pair.
    on_top = design.kind == "all" or design.n_pairs is not None or design.share is not None
    share, owed = design.reversed_share, 0.0
    for at, (distinct, repeats) in enumerate(counts):
        if distinct and not repeats and (on_top or distinct >= sizes[at]):
            owed += distinct * share / (1 - share * on_top)
            if owed >= 0.5:
                counts[at], owed = (distinct if on_top else distinct - 1, 1), owed - 1
    return counts


def _share_out(pairs: int, sizes: Sequence[int]) -> list[int]:
    """In proportion to the pairs that connect each group. What a small group cannot use goes to the rest."""
    shares, links_left = [0] * len(sizes), sum(size - 1 for size in sizes if size > 1)
    for at in sorted((at for at, size in enumerate(sizes) if size > 1), key=sizes.__getitem__):
        links = sizes[at] - 1
        shares[at] = min(round(pairs * links / links_left), sizes[at] * links // 2)
        pairs, links_left = pairs - shares[at], links_left - links
    return shares
