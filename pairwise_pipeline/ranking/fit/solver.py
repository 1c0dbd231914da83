"""The search for EP's fixed point, at which for each score and for the position effect

    prior precision · (mean − prior mean) = the sum of its sites' gradients
    precision = prior precision + the sum of its sites' precisions

A sweep updates all sites, then the means, then σ, and with confidence the unit of the scale.
"""

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.information import Blocks, Information, design_matrix
from pairwise_pipeline.ranking.fit.prior import Prior
from pairwise_pipeline.ranking.fit.sites import Sites
from pairwise_pipeline.ranking.fit.tuned import MAX_STEP, MEMORY, POSITION_PRIOR, SPREAD_PRIOR, SPREAD_RANGE
from pairwise_pipeline.ranking.graph import centre, totals
from pairwise_pipeline.ranking.model import Floats, Ints


class Solver:
    """The posterior so far. `mean` and `precision` have the scores' elements, then the position effect's."""

    def __init__(self, sites: Sites, prior: Prior, component: Ints, *, ordered: bool) -> None:
        self.sites, self.prior, self.component, self.ordered = sites, prior, component, ordered
        self.position_prior = POSITION_PRIOR if ordered else 1e12
        self.learns_from = prior.new & (component > 0)
        self.mean, self.coefficients = np.append(prior.mean, 0.0), np.zeros(prior.trends.shape[1])
        self.spread, self.converged = tuned.START_SPREAD, True
        # A verdict's information is between 0 and 1/4, so the position effect starts with 1/8 from each.
        self.precision = np.append(prior.precision(self.spread), self.position_prior + len(sites.first) / 8)
        sizes = np.bincount(component)[1:]
        mostly_small = 2 * sizes[sizes <= tuned.SMALL_COMPONENT].sum() > sizes.sum()
        self.blocks = None
        if mostly_small and (len(sizes) > 1 or sites.confidences):
            self.blocks = Blocks(component, sites.first, sites.second, tuned.SMALL_COMPONENT)
        # Both kinds of step are needed. In benchmarks/fits.py, Newton steps take 1.5 to 5.6 times as long on
        # bare verdicts, and coordinate steps never settle on sparse tables with confidence. Coordinate steps
        # also leave the trends' coefficients unchanged.
        sparse = len(sites.first) < max(tuned.NEWTON_PER_SAMPLE * int(sizes.sum()), tuned.NEWTON_UP_TO)
        self.newton = bool(len(self.coefficients) or prior.has_old or (sites.confidences and sparse))

    @cached_property
    def _design(self) -> csr_array:
        first, second, trends = self.sites.first, self.sites.second, self.prior.trends
        design = design_matrix(len(self.component), first, second, ordered=self.ordered)
        return hstack([design, trends[first] - trends[second]], "csr") if trends.shape[1] else design

    def information(self) -> Information:
        """The information about the scores' deviations, the position effect if any, and the trends."""
        position = [POSITION_PRIOR] * self.ordered
        prior = np.r_[self.prior.precision(self.spread), position, self.prior.trend_precision]
        return Information(self._design, self.sites.precision.astype(np.float64), prior)

    def deviation(self) -> Floats:
        """How far each score is from its prior mean."""
        return np.asarray(self.mean[:-1] - self.prior.mean - self.prior.trends @ self.coefficients)

    def settle(self) -> None:
        """Sweep to the fixed point, and note in `converged` whether it was reached."""
        sites, judged, size = self.sites, np.count_nonzero(self.component), len(self.mean)
        current = self._pack()
        mixer, weight = _AndersonMixer(len(current)), np.full(len(current), tuned.STEP_WEIGHT)
        weight[2 * size] = tuned.SPREAD_STEP_WEIGHT * math.sqrt(judged)
        # Until the confidence has been roughly learned, the sweeps are too unlike one another to be mixed.
        mix_from = tuned.MIX_CONFIDENCE_FROM if sites.confidences and not sites.sweeps else tuned.MIX_FROM
        for sweep in range(tuned.MAX_SWEEPS):
            if self.newton:
                sites.damping = tuned.DAMPING if sweep < tuned.SLOW_SWEEPS else tuned.SLOW_DAMPING
            self._unpack(current)
            self._sweep()
            state = self._pack()
            weight[:size] = np.sqrt(self.precision)
            step = (state - current) * weight
            if sites.confidences and not self.newton:
                # A score that rests on one level that may be junk can oscillate, and must not delay the rest.
                limit = max(tuned.OUTLYING * float(np.abs(step).mean()), tuned.OUTLYING_FLOOR)
                step[: 2 * size] = step[: 2 * size].clip(-limit, limit)
            # The tolerance widens, because with few judgments σ creeps along a nearly flat likelihood.
            tolerance = tuned.TOLERANCE * max(sweep / tuned.SLOW_SWEEPS, 1) ** 2
            self.converged = bool(sweep + 1 >= tuned.MIN_SWEEPS and step @ step < tolerance**2 * judged)
            if self.converged:
                return
            current = state if self.newton or sweep < mix_from else mixer.next_state(state, step)

    def _pack(self) -> Floats:
        """All that a sweep changes, but for the sites, as one vector for the mixer."""
        learned = [model.parameters for _, model in self.sites.confidences]
        logs = np.log(np.append(self.precision, self.spread))
        return np.concatenate([self.mean, logs, self.coefficients, *learned])

    def _unpack(self, values: Floats) -> None:
        size = len(self.mean)
        end = 2 * size + 1 + len(self.coefficients)
        self.mean, self.precision = values[:size], np.exp(values[size : 2 * size].clip(-6, 30))
        self.spread = min(max(math.exp(values[2 * size]), SPREAD_RANGE[0]), SPREAD_RANGE[1])
        self.coefficients = values[2 * size + 1 : end]
        for _, model in self.sites.confidences:
            start, end = end, end + len(model.parameters)
            model.set(values[start:end])

    def _sweep(self) -> None:
        sites, n = self.sites, len(self.component)
        prior = np.append(self.prior.precision(self.spread), self.position_prior)
        spread_before, exact, exact_difference = self.spread, None, None
        if self.blocks:
            exact, exact_difference = self.blocks.variances(sites.precision.astype(np.float64), prior[:n])
        sites.update(self.mean, self.precision, float(prior[:n].min()), exact_difference)
        evidence = totals(n, sites.first, sites.second, sites.first_precision, sites.second_precision)
        evidence = np.append(evidence, sites.precision.sum())
        if self.newton:
            self._newton_step()
        else:
            gradient = totals(n, sites.first, sites.second, sites.gradient, -sites.gradient)
            step = (np.append(gradient, sites.gradient.sum()) - prior * self.mean) / (prior + evidence)
            # Far from the fixed point, one-sided verdicts have no curvature that would limit the step.
            self.mean = self.mean + step.clip(-MAX_STEP, MAX_STEP)
        if not self.prior.has_old:
            # The fixed point is centred anyway, but the weak prior alone would take many sweeps to get there.
            self.mean[:n] = centre(self.mean[:n], self.component)

        if sites.sweeps > 1 and self.learns_from.any():
            # This is MacKay's (1992) update with σ's prior added. It solves σ⁴/6² + count · σ² = squares,
            # where each score counts for the share of its precision that comes from the judgments.
            share = (evidence / (prior + evidence))[:n]
            if exact is not None:
                share = np.where(np.isnan(exact), share, 1 - exact * prior[:n])
            count = max(share @ self.learns_from - len(self.coefficients), 0)
            squares = self.deviation() ** 2 @ self.learns_from + self.spread**2
            root = math.hypot(count, 2 * math.sqrt(squares) / SPREAD_PRIOR)
            spread = SPREAD_PRIOR * math.sqrt((root - count) / 2)
            self.spread = min(max(spread, SPREAD_RANGE[0]), SPREAD_RANGE[1])
            prior[:n] = self.prior.precision(self.spread)
        self.precision = prior + evidence
        if sites.confidences and sites.sweeps > 2:
            self._rescale(math.log(self.spread / spread_before))

    def _newton_step(self) -> None:
        """Move all the means at once, and correct the sites' gradients for the move."""
        n, information = len(self.component), self.information()
        values = np.r_[self.deviation(), self.mean[n:][: self.ordered], self.coefficients]
        gradient = information.design.T @ self.sites.gradient - information.prior * values
        step = information.solve(gradient, 1e-3)
        self.sites.gradient -= self.sites.precision * (information.design @ step)
        change = step[n + self.ordered :]
        self.coefficients = self.coefficients + change
        position = step[n] if self.ordered else 0.0
        self.mean = self.mean + np.append(step[:n] + self.prior.trends @ change, position)

    def _rescale(self, drift: float) -> None:
        """Take a Newton step in the log of the unit, by the verdicts alone, since confidence has no unit.

        `drift` is how far this sweep has moved log σ. It is undone, because the many levels of confidence
        would otherwise outweigh the verdicts with nothing but the errors of EP's approximation.
        """
        prior, verdicts, middle = self.prior, self.sites.verdicts, self.prior.middle
        # The priors on σ and the position effect hold the unit where there is hardly an upset to go by.
        penalty = (self.spread / SPREAD_PRIOR) ** 2 + float(self.mean[-1]) ** 2 * POSITION_PRIOR
        gradient = verdicts.unit_gradient + 1 + self.ordered - penalty
        # The curvature includes half of the curvature for known scores, which damps the step.
        curvature = verdicts.net_unit_information + verdicts.unit_curvature / 2 + 2 + 2 * penalty
        if prior.has_old:
            # The old samples' priors are in the old scale's unit, so they resist a change of it.
            score, precision = self.mean[:-1][~prior.new], self.precision[:-1][~prior.new]
            resistance = prior.old_precision * (score - prior.mean[~prior.new])
            gradient += float((1 - prior.old_precision / precision).sum() - resistance @ (score - middle))
            curvature += float(prior.old_precision @ (score - middle) ** 2)
        step = min(max(gradient / curvature, -tuned.MAX_RESCALE), tuned.MAX_RESCALE) - drift
        step = min(step, math.log(SPREAD_RANGE[1] / self.spread))
        factor = math.exp(step)
        self.mean = self.mean * factor
        self.mean[:-1] += middle * (1 - factor)
        self.coefficients = self.coefficients * factor
        self.coefficients[: prior.has_cohort] += middle * (1 - factor)
        self.precision, self.spread = self.precision / factor**2, self.spread * factor
        self.sites.rescale(step)


class _AndersonMixer:
    """Anderson's (1965) acceleration. Without it, coordinate steps stop well short on adaptive pairs."""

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
