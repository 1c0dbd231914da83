"""The search for EP's fixed point: the scores, the position effect, σ and what the confidence is worth."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from pairwise_pipeline.ranking.fit.blocks import Blocks
from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.fit.prior import Prior
from pairwise_pipeline.ranking.fit.sites import Sites
from pairwise_pipeline.ranking.graph import centre, totals
from pairwise_pipeline.ranking.model import Floats, Ints

POSITION_PRIOR = 1 / 2**2
"""A precision. Effects above 2 have been seen in essay judges."""
SPREAD_PRIOR = 6.0
"""The scale of the half-normal prior on σ, which keeps the σ of a tiny study above zero and finite."""
SPREAD_RANGE = (0.01, 10.0)
TOLERANCE = 2e-3
"""The typical change of a score in one sweep, in standard errors, at which the fit stops."""
MAX_SWEEPS = 100
MAX_STEP = 2.0
"""In log-odds. Far from the fixed point, one-sided verdicts have no curvature to stop a step."""
MAX_STRETCH = 0.3
"""Of the whole scale in one sweep, as a logarithm."""
OUTLYING = 20
"""In mean steps: the most that one score's step counts towards the end of a large fit with confidence."""
MEMORY = 7
"""Sweeps that Anderson mixing looks back on."""
SMALL = 30
"""In components up to this size, two scores err so much alike that the sweeps need their covariance."""


@dataclass
class Belief:
    """The state between sweeps. `mean` and `precision` end with the position effect's element."""

    mean: Floats
    precision: Floats
    spread: float
    coefficients: Floats


class Solver:
    """Holds the belief, and moves it and the sites to where they agree."""

    def __init__(self, sites: Sites, prior: Prior, component: Ints, *, ordered: bool) -> None:
        self.sites, self.prior, self.component, self.ordered = sites, prior, component, ordered
        self.position_prior = POSITION_PRIOR if ordered else 1e12
        self.learns_from = prior.free & (component > 0)
        precision = np.append(prior.precision(2.0), self.position_prior + len(sites.first) / 8)
        self.belief = Belief(np.append(prior.mean, 0.0), precision, 2.0, np.zeros(prior.trends.shape[1]))
        sizes = np.bincount(component)[1:]
        mostly_small = 2 * sizes[sizes <= SMALL].sum() > sizes.sum()
        self.blocks = None
        if mostly_small and (len(sizes) > 1 or sites.confidences):
            self.blocks = Blocks(component, sites.first, sites.second, SMALL)
        sparse = len(sites.first) < max(5 * int(sizes.sum()), 50_000)
        self.together = bool(prior.trends.size or prior.anchored or (sites.confidences and sparse))
        """Whether all means move in one Newton step. That is surer, but too slow for large, dense fits."""
        self._design: csr_array | None = None

    def information(self, *, trends: bool = True) -> Information:
        """About each score's distance from its prior mean, the position effect if any, and the trends."""
        sites, prior, n = self.sites, self.prior, len(self.component)
        if self._design is None:
            self._design = design_matrix(n, sites.first, sites.second, ordered=self.ordered)
            if prior.trends.size:
                columns = csr_array(prior.trends[sites.first] - prior.trends[sites.second])
                self._design = hstack([self._design, columns], format="csr")
        design = self._design
        diagonal = np.r_[prior.precision(self.belief.spread), [POSITION_PRIOR] * self.ordered]
        if trends:
            diagonal = np.append(diagonal, prior.trend_precision)
        elif prior.trends.size:
            design = design[:, : n + self.ordered]
        return Information(design, sites.weight.astype(np.float64), diagonal)

    def settle(self) -> bool:
        """Sweep to the fixed point. Says whether it was reached."""
        sites, judged, size = self.sites, np.count_nonzero(self.component), len(self.belief.mean)
        current = self._pack()
        mixer, units = _Mixer(len(current)), np.full(len(current), 0.5)
        units[2 * size] = 0.6 * math.sqrt(judged)
        # Until the confidence has been roughly learned, sweeps are too unlike to be mixed.
        mix_from = 5 if sites.confidences and not sites.sweeps else 2
        for sweep in range(MAX_SWEEPS):
            if self.together:
                sites.pace = 0.7 if sweep < 20 else 0.4
            self._unpack(current)
            self._sweep()
            state = self._pack()
            units[:size] = np.sqrt(self.belief.precision)
            step = (state - current) * units
            if sites.confidences and not self.together:
                # A rare score hangs on one level that may be junk. Its wavering must not hold up the rest.
                limit = max(OUTLYING * float(np.abs(step).mean()), 0.02)
                step[: 2 * size] = step[: 2 * size].clip(-limit, limit)
            # With two or three judgments per sample, σ creeps along a ridge that is flat for all purposes.
            if sweep > 3 and step @ step < (TOLERANCE * max(sweep / 20, 1) ** 2) ** 2 * judged:
                return True
            current = state if self.together or sweep < mix_from else mixer.next_state(state, step)
        return False

    def _pack(self) -> Floats:
        """All that a sweep changes, but for the sites, as one vector for the mixer."""
        belief, learned = self.belief, [model.parameters for _, model in self.sites.confidences]
        parts: list[Floats] = [
            belief.mean,
            np.log(belief.precision),
            np.log([belief.spread]),
            belief.coefficients,
        ]
        return np.concatenate(parts + learned)

    def _unpack(self, values: Floats) -> None:
        size = len(self.belief.mean)
        end = 2 * size + 1 + len(self.belief.coefficients)
        spread = min(max(math.exp(values[2 * size]), SPREAD_RANGE[0]), SPREAD_RANGE[1])
        precision = np.exp(values[size : 2 * size].clip(-6, 30))
        self.belief = Belief(values[:size], precision, spread, values[2 * size + 1 : end])
        for _, model in self.sites.confidences:
            start, end = end, end + len(model.parameters)
            model.set(values[start:end])

    def _sweep(self) -> None:
        """Update the sites, then the scores and the position effect, then σ and the unit."""
        sites, belief, n = self.sites, self.belief, len(self.component)
        prior = np.append(self.prior.precision(belief.spread), self.position_prior)
        before, exact, exact_margin = belief.spread, None, None
        if self.blocks:
            exact, exact_margin = self.blocks.variances(sites.weight.astype(np.float64), prior[:n])
        sites.update(belief.mean, belief.precision, float(prior[:n].min()), exact_margin)
        evidence = totals(n, sites.first, sites.second, sites.first_precision, sites.second_precision)
        evidence = np.append(evidence, sites.weight.sum())
        if self.together:
            self._move_together()
            if not self.prior.anchored:
                belief.mean[:n] = centre(belief.mean[:n], self.component)
            off = self.off_prior()
        else:
            pull = np.append(totals(n, sites.first, sites.second, sites.pull, -sites.pull), sites.pull.sum())
            step = (pull - prior * belief.mean) / (prior + evidence)
            belief.mean = belief.mean + step.clip(-MAX_STEP, MAX_STEP)
            # The fixed point is centred anyway, but only the weak prior would take it there.
            off = belief.mean[:n] = centre(belief.mean[:n], self.component)

        if sites.sweeps > 1 and self.learns_from.any():
            # MacKay's (1992) update of σ, with its prior: a quadratic in σ².
            learned = (evidence / (prior + evidence))[:n]
            if exact is not None:
                learned = np.where(np.isnan(exact), learned, 1 - exact * prior[:n])
            known = max(learned @ self.learns_from - len(belief.coefficients), 0)
            root = math.hypot(
                known, 2 * math.sqrt(off**2 @ self.learns_from + belief.spread**2) / SPREAD_PRIOR
            )
            spread = SPREAD_PRIOR * math.sqrt((root - known) / 2)
            belief.spread = min(max(spread, SPREAD_RANGE[0]), SPREAD_RANGE[1])
            prior[:n] = self.prior.precision(belief.spread)
        belief.precision = prior + evidence
        if sites.confidences and sites.sweeps > 2:
            self._match_unit(math.log(belief.spread / before))

    def off_prior(self) -> Floats:
        """How far each score is from its prior mean."""
        expected: Floats = self.prior.trends @ self.belief.coefficients
        return self.belief.mean[:-1] - self.prior.mean - expected

    def _move_together(self) -> None:
        """A Newton step for all means at once. Tightly linked scores would crawl if moved one by one."""
        belief, n, information = self.belief, len(self.component), self.information()
        values = np.r_[self.off_prior(), belief.mean[n:][: self.ordered], belief.coefficients]
        step = information.solve(information.design.T @ self.sites.pull - information.prior * values, 1e-3)
        self.sites.pull -= self.sites.weight * (information.design @ step)
        change = step[n + self.ordered :]
        belief.coefficients = belief.coefficients + change
        position = step[n] if self.ordered else 0.0
        belief.mean = belief.mean + np.append(step[:n] + self.prior.trends @ change, position)

    def _match_unit(self, drift: float) -> None:
        """Stretch the scale until it predicts the verdicts best. Confidence has no unit of its own.

        `drift` is how far this sweep has moved log σ. It is taken back: the many levels of confidence would
        otherwise outvote the verdicts with nothing but the errors of EP's approximation.
        """
        belief, sites, prior = self.belief, self.sites, self.prior
        # The priors on σ and the position effect hold the unit where there is hardly an upset to go by.
        pull = (belief.spread / SPREAD_PRIOR) ** 2 + float(belief.mean[-1]) ** 2 * POSITION_PRIOR
        slope = sites.verdicts.scale_slope + 1 + self.ordered - pull
        information = (
            sites.verdicts.scale_information + sites.verdicts.known_scale_information / 2 + 2 + 2 * pull
        )
        middle = 0.0
        if prior.anchored:
            # Known scores carry the old scale's unit, and have their say too.
            score, precision = belief.mean[:-1][~prior.free], belief.precision[:-1][~prior.free]
            middle, learned = prior.middle, 1 - prior.known_precision / precision
            strain = prior.known_precision * (score - prior.mean[~prior.free])
            slope += float(learned.sum() - strain @ (score - middle))
            information += float(prior.known_precision @ (score - middle) ** 2)
        step = min(max(slope / information, -MAX_STRETCH), MAX_STRETCH) - drift
        step = min(step, math.log(SPREAD_RANGE[1] / belief.spread))
        factor = math.exp(step)
        belief.mean = belief.mean * factor
        belief.mean[:-1] += middle * (1 - factor)
        belief.coefficients = belief.coefficients * factor + middle * (1 - factor)
        belief.precision, belief.spread = belief.precision / factor**2, belief.spread * factor
        sites.stretch(step)


class _Mixer:
    """Anderson mixing (1965), which cuts the sweeps that adaptive pairs need tenfold."""

    def __init__(self, size: int) -> None:
        self.states, self.steps = np.zeros((2, MEMORY, size))
        self.overlap, self.seen = np.zeros((MEMORY, MEMORY)), 0

    def next_state(self, state: Floats, step: Floats) -> Floats:
        """The mixture of the latest states whose steps most nearly cancel."""
        slot, kept = self.seen % MEMORY, min(self.seen + 1, MEMORY)
        self.seen += 1
        self.states[slot], self.steps[slot] = state, step
        self.overlap[slot] = self.overlap[:, slot] = self.steps @ step
        ridge = (1e-3 * self.overlap[slot, slot] + 1e-30) * np.eye(kept)
        shares = np.linalg.solve(self.overlap[:kept, :kept] + ridge, np.ones(kept))
        jump = shares / shares.sum() @ self.states[:kept] - state
        return np.asarray(state + jump / max(np.abs(jump).max() / MAX_STEP, 1))
