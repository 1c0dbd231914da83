"""The fit's constants that no formula gives. Each section names the `python -m benchmarks.…` that checks it.

Only the allowances and the odds of a trend are on record as tuned. A literal elsewhere in the fit is either
derived beside its use, or a numerical guard: a floor, a clip, a tolerance or a cap on iterations.
"""

from math import log

# The priors, and random answers. `savings calibration` checks that they give true intervals.
POSITION_PRIOR = 1 / 2**2  # This is a precision. Effects above 2 have been seen in essay judges.
SPREAD_PRIOR = 6.0  # A half-normal prior of this scale keeps a tiny study's σ finite and above zero.
SPREAD_RANGE = (0.01, 10.0)
START_SPREAD = 2.0
LAPSES = ((0.01, 1.5), (0.025, 0.5), (0.05, 0.5), (0.1, 0.5))  # Each share needs this z-score of upsets.
# With a smaller σ or fewer comparisons per sample, random answers look like ordinary noise.
LAPSE_MIN_SPREAD = 1.5
LAPSE_MIN_COMPARISONS = 6
TEST_SIZE = 50_000  # A z-score counts at most this many verdicts, or a trifling excess would be significant.

# The allowances for imperfect judges were tuned on the judges of `savings calibration`, with other seeds.
NOISE_ERROR = 0.06  # The unit has this relative error, because no judge's noise is exactly logistic.
LAPSE_ERROR = 0.2  # It has up to this much more where some answers may be random.
SHRINKAGE_ERROR = 0.7  # The prior's shrinkage has this relative error, because no scores are exactly normal.
MOST_SIDE_VARIANCE = 0.7  # Scores that depend on the side add at most this share of the mean variance.

# `savings calibration` also checks how those allowances fade, and the reliability.
# An allowance fades once the average sample tells this much about the unit.
NOISE_FADES_AT = 1.2
LAPSE_FADES_AT = 0.6
LAPSE_LOG_ODDS = (-1, 2)  # This intercept and slope turn the z-score of upsets into the log-odds of lapses.
LAPSE_RELIEF = 3  # Answers with a confidence divide the variance for lapses by this.
RELIABILITY_SHRINKAGE = 2  # Reliability is lowered by this many times its relative variance.

# The model of confidence. `savings confidence untuned` checks it on judges who state it in many ways.
MIN_LOOPS = 0.02  # Unless this share of the judgments close a loop, no answer can check another's confidence.
LOPSIDED = 3.0  # From this z-score of one side's excess wins, each side's confidence is learned by itself.
MOST_LEVELS = 48  # Stated confidences are sorted by their size into at most this many levels.
TOP_LEVEL_SDS = 3  # The levels reach up to this many SDs, if the sizes are half-normal.
LARGEST_UPSET = 3.5  # An upset counts for at most this many SDs, because the normal tail is too thin.
JUNK_LOG_ODDS = -4.5  # The prior expects about 1% of the levels to be junk.
PRIOR_DEGREES = 4  # The prior is Student's t, so that a judge who rounds its confidence can depart from it.
WIDTH_VARIANCE = 0.5  # The steps between the levels' log widths share this much prior variance.
# These bound the log of the slope, the log-odds of junk, and the edge of the lowest level.
LOWEST = (-7.0, -7.0, -40.0)
HIGHEST = (log(4), -1.0, 0.3)

# Trends in the prior mean. `savings chosen` checks them, and `decisions growth` checks COHORT_SD.
# These are the prior SDs of a trend's slope and of the new samples' mean.
TREND_SD = 4.0
COHORT_SD = 20.0
# Imbalance is up to 0.2 for adaptive pairs, and 1/3 when sorted.
MAYBE_SORTED = 0.05
SURELY_SORTED = 0.3
NARROW_GAP = 0.25  # A spectral gap below this share of a random graph's means that only neighbours met.
# Smaller or sparser graphs are not tested for that.
CHAIN_MIN_SAMPLES = 8
CHAIN_MIN_COMPARISONS = 3
# The prior odds of a trend are (MATCHED_SPREAD / √(σ² + the slope's variance)) to this power, 1/e at most.
MATCHED_SPREAD = 0.62
TREND_PENALTY = 6
TREND_POSSIBLE = 0.2  # The errors allow for a trend with at least this probability.

# The solver. `fits` checks its speed, and that it settles with true intervals.
TOLERANCE = 2e-3  # The fit stops once a sweep typically moves a score by this many standard errors.
MIN_SWEEPS = 5
SLOW_SWEEPS = 20  # After this many sweeps, the fit gets more damping and a wider tolerance.
MAX_SWEEPS = 100
# Under Newton steps, the sites take this share of their own steps.
DAMPING = 0.7
SLOW_DAMPING = 0.4
LEARNING_RATE = 1.5  # The model of confidence takes this many times that share, and at most its whole step.
MAX_STEP = 2.0  # One step moves a score by at most this many log-odds.
MAX_CONFIDENCE_STEP = 0.5  # It moves a parameter of the model of confidence by at most this.
MAX_RESCALE = 0.3  # It changes the log of the unit by at most this.
# Answers with a confidence need Newton steps if there are fewer than this, per sample or in all.
NEWTON_PER_SAMPLE = 5
NEWTON_UP_TO = 50_000
MEMORY = 7  # Anderson mixing combines this many of the latest sweeps.
MIX_FROM = 2  # It starts at this sweep.
MIX_CONFIDENCE_FROM = 5  # It starts later if confidence must be learned first.
# In the size of a sweep's step, σ and the other parameters have these weights beside the scores.
STEP_WEIGHT = 0.5
SPREAD_STEP_WEIGHT = 0.6
# One score's step counts for at most this many times the mean step, or the floor if that is more.
OUTLYING = 20
OUTLYING_FLOOR = 0.02
SMALL_COMPONENT = 30  # Up to this size, errors are so correlated that the cavities need their covariance.

# Sizes that trade time for accuracy. `fits` checks EP's, and `savings calibration` the draws for ranks.
CHUNK = 16_384  # The intermediate arrays for this many judgments stay in the processor's cache.
LEARN_FROM = 20_000  # The model of confidence is learned from at most this many judgments.
# Up to these sizes, the whole information matrix is inverted.
EXACT_UP_TO = 2_000
MLE_EXACT_UP_TO = 5_000
LARGEST_BLOCK = 200  # In a larger study, components up to this size still get exact variances.
# Ranks are placed among at least this many plausible scores.
DRAWS = 200_000
DRAWS_PER_COMPONENT = 200

# Several raters. `projects judges` checks how often one is named.
TURNS = 3  # The scores are refitted with the raters' own position effects at most this many times.
SETTLED = 0.05  # That stops early once those effects move by less than this.
MAX_POSITION_SD = 2.0  # The raters' position effects are taken to differ by at most this SD.
FALSE_ALARMS = 0.02  # In at most this share of studies, a rater as good as the rest is named.
CARELESS = 0.35  # A rater is named who follows the scores less than this share of what the average one does.
