"""Sizing the rounds of a study that has a target, and telling when it has been met."""

import numpy as np
from scipy.optimize import brentq

from pairwise_pipeline.ranking.model import MARGINS, Bools, Fit
from pairwise_pipeline.ranking.pairing import tuned
from pairwise_pipeline.ranking.pairing.adaptive import expected_information, gain
from pairwise_pipeline.ranking.pairing.plan import Design, opening_share
from pairwise_pipeline.ranking.ranks import p_top


def is_met(design: Design, fit: Fit, has_rival: Bools, rounds_done: int) -> bool:
    """With `top`, the target is the share of the shortlist that is expected to be in the true top."""
    if not (design.target and design.kind == "adaptive" and fit.placed[: len(has_rival)][has_rival].all()):
        return False
    if not design.top:
        return fit.reliability >= design.target
    chance = p_top(fit, design.top)[: len(has_rival)][has_rival]
    # The first round is random, so only the later ones aim at the shortlist.
    return rounds_done > 1 and bool(chance[chance > 0.5].sum() >= design.target * chance.sum())


def share_to_ask(design: Design, fit: Fit | None, left: int, rounds_left: int, number: int) -> float:
    """This round's share of the `left` requests: what the target should take, or else an even share."""
    even = 1 / rounds_left
    if not design.target or design.top or rounds_left == 1:
        return even
    if number == 1:
        return opening_share(design)
    if not (fit and fit.reliability):
        return even
    variance = fit.variance[fit.component > 0]
    # Falling just short would cost another round, so the aim is a little past the target.
    missing = (1 - design.target) * (1 - tuned.TARGET_MARGIN)
    wanted = variance.mean() * missing / (1 - fit.reliability)
    if not 0 < wanted < variance.mean():
        return even
    # A comparison with a well-chosen partner adds this much to a score's precision.
    each = gain(expected_information(fit, variance), MARGINS[:1], np.median(variance, keepdims=True))[0]
    added = brentq(lambda more: np.mean(1 / (1 / variance + more)) - wanted, 0, 1 / wanted)
    share = float(added / each * len(variance) / 2 / max(left, 1))
    # If all that is left would not do at once, more rounds make the most of bare verdicts. They add little
    # to answers with a confidence.
    return min(share, 1) if share <= 1 or fit.answer_information is not None else even
