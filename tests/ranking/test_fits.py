import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit

from pairwise_pipeline.ranking.fit import ep, mle, tuned
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.ranks import ranks
from simulation.judges import Judge, run_study


def random_judgments(rng, n, count, spread=1.0, ties=0.0):
    truth, first = rng.normal(0, spread, n), rng.integers(n, size=count)
    second = (first + rng.integers(1, n, count)) % n
    wins = rng.logistic(size=count) < truth[first] - truth[second] + 0.5
    return first, second, np.where(rng.random(count) < ties, 0.5, wins)


def columns(n, first, second):
    return np.column_stack([np.eye(n)[first] - np.eye(n)[second], np.ones(len(first))])


def test_bayes_agrees_with_the_posterior_found_by_importance_sampling():
    rng = np.random.default_rng(3)
    first, second, outcome = random_judgments(rng, 8, 160, spread=1.5, ties=0.1)
    fit = ep.fit(8, first, second, outcome)
    # Seven free centred scores, the position effect and log σ, from a wide normal around the fit.
    basis = np.linalg.svd(np.ones((1, 8)))[2][1:]
    z = rng.normal(size=(60_000, 9))
    scores = fit.score + 1.3 * fit.se.mean() * z[:, :7] @ basis
    position, spread = fit.position + 0.3 * z[:, 7], fit.score.std() * np.exp(0.2 + 0.5 * z[:, 8])
    margin = np.column_stack([scores, position]) @ columns(8, first, second).T
    log = (log_expit(margin) - (1 - outcome) * margin).sum(1) + (z**2).sum(1) / 2 - position**2 / 8
    log -= (scores**2).sum(1) / (2 * spread**2) + 6 * np.log(spread) + spread**2 / 72
    weight = np.exp(log - log.max())
    mean = np.average(scores, axis=0, weights=weight)
    # The fit takes σ at its mode, where the posterior averages over it. That shows at the scale's ends.
    assert (np.abs(fit.score - mean) < 0.2 * fit.se).all()
    assert fit.se == pytest.approx(np.average((scores - mean) ** 2, axis=0, weights=weight) ** 0.5, rel=0.12)


@pytest.mark.parametrize("judge", [Judge(1, 0.5), Judge(5, 2.45), Judge(3, -1.5)], ids=str)
@pytest.mark.parametrize(("n", "studies"), [(50, 25), (tuned.EXACT_UP_TO + 500, 2)])
def test_intervals_and_reliability_are_true_under_adaptive_pairing(judge, n, studies):
    rows = []
    for seed in range(studies):
        truth, ask = judge.draw(n, seed)
        fit = run_study(Design(seed=seed), n, ask)[0]
        _, best, worst = ranks(fit)
        true_rank = np.argsort(np.argsort(-truth)) + 1
        assert fit.converged
        assert abs(fit.position - judge.position) < 4 * fit.position_se
        rows.append(
            [
                np.mean(np.abs(fit.score - truth) < 1.96 * fit.se),
                np.mean((best <= true_rank) & (true_rank <= worst)),
                fit.reliability - np.corrcoef(truth, fit.score)[0, 1] ** 2,
            ]
        )
    scores_covered, ranks_covered, excess = np.mean(rows, axis=0)
    assert 0.91 < scores_covered < 0.98
    assert ranks_covered > 0.91
    assert abs(excess) < (0.02 if n > 50 else 0.05)


def test_coin_flips_are_not_reliable():
    fits = [run_study(Design(seed=seed), 300, Judge(0, 0).draw(300, seed)[1])[0] for seed in range(8)]
    assert np.mean([fit.reliability for fit in fits]) < 0.1


def test_a_judge_that_always_picks_the_first_ranks_nothing():
    fit = run_study(Design(), 30, lambda first, _: np.ones(len(first)))[0]
    assert fit.reliability < 0.1
    assert fit.position > 3


def test_random_answers_do_not_shrink_the_scale():
    truth, ask = Judge(4, 0.5, lapse=0.05).draw(2500, 0)
    fit = run_study(Design(), 2500, ask)[0]
    assert 0.02 < fit.lapse <= 0.1
    assert np.mean(np.abs(fit.score - truth) < 1.96 * fit.se) > 0.9


def test_a_thin_bridge_widens_every_interval():
    rng = np.random.default_rng(0)
    first, second, outcome = random_judgments(rng, 10, 1500)
    halves = np.r_[first, first + 10, 0], np.r_[second, second + 10, 10], np.r_[outcome, outcome, 1]
    assert ep.fit(20, *halves).se.min() > 1.3 * ep.fit(10, first, second, outcome).se.max()


@pytest.mark.parametrize("n", [0, 1, 3])
def test_no_judgments_leave_the_prior(n):
    fit = ep.fit(n, [], [], [])
    assert (fit.score.tolist(), fit.component.tolist(), fit.reliability) == ([0] * n, [0] * n, 0)


def test_mle_agrees_with_a_general_optimiser():
    first, second, outcome = random_judgments(np.random.default_rng(1), 12, 400, ties=0.1)
    x = columns(12, first, second)[:, 1:]
    best = minimize(
        lambda b: -(log_expit(x @ b) - (1 - outcome) * (x @ b)).sum(),
        np.zeros(12),
        jac=lambda b: x.T @ (expit(x @ b) - outcome),
        tol=1e-9,
    ).x
    covariance = np.linalg.inv(x.T * (expit(x @ best) * expit(-x @ best)) @ x)
    centring = (np.eye(12) - 1 / 12)[:, 1:]
    scores, variances = centring @ best[:-1], np.diag(centring @ covariance[:-1, :-1] @ centring.T)
    fit = mle.fit(12, first, second, outcome)
    assert fit.score == pytest.approx(scores, abs=1e-6)
    assert fit.se == pytest.approx(variances**0.5, abs=1e-6)
    assert (fit.position, fit.position_se) == pytest.approx((best[-1], covariance[-1, -1] ** 0.5), abs=1e-6)
    assert fit.reliability == pytest.approx(1 - variances.mean() / scores.var(ddof=1))


def test_approximate_mle_errors_are_near_the_exact_ones(monkeypatch):
    judgments = random_judgments(np.random.default_rng(2), 150, 4500, spread=0.7)
    exact = mle.fit(150, *judgments)
    monkeypatch.setattr(tuned, "MLE_EXACT_UP_TO", 0)
    rough = mle.fit(150, *judgments)
    assert rough.se == pytest.approx(exact.se, rel=0.03)
    assert rough.position_se == pytest.approx(exact.position_se, rel=1e-3)


def test_on_odd_little_tables_bayes_is_finite_and_mle_exists_exactly_when_a_linear_program_says_so():
    rng = np.random.default_rng(0)
    for _ in range(120):
        n, count = rng.integers(2, 7), rng.choice([1, 3, 8, 30, 300])
        first, second, outcome = random_judgments(
            rng, n, count, rng.choice([0, 1, 50]), rng.choice([0, 0.3, 1])
        )
        fit = ep.fit(n, first, second, outcome)
        assert np.abs(fit.score).max() < 60 and np.isfinite(fit.se).all() and 0 <= fit.reliability < 1

        x = columns(n, first, second)
        signed = np.unique(np.vstack([x[outcome > 0], -x[outcome < 1]]), axis=0)
        escapes = (
            linprog(-signed.sum(0), A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1)).fun < -1e-7
        )
        if escapes or np.linalg.matrix_rank(x) == np.linalg.matrix_rank(x[:, :n]):
            with pytest.raises(mle.NoEstimate):
                mle.fit(n, first, second, outcome)
        else:
            margin = mle.fit(n, first, second, outcome).margin(first, second)
            assert x.T @ (outcome - expit(margin)) == pytest.approx(0, abs=1e-5)
