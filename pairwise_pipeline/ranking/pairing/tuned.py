"""The pairing's constants that were chosen and not derived, under the benchmark that bears on them."""

# `python -m benchmarks.savings essay judges` measures what these save with bare verdicts.
WAVE_SHARE = 1 / 4  # This share of a group's samples looks for a partner in each wave.
CANDIDATES = 8  # Each of them weighs this many partners, half on each side of itself.
REACH = 0.1  # Candidates are drawn this far from an even match, in standard deviations of the margin.
MIN_REACH = 6  # They are drawn this many ranks further, and twice as far after each miss.
MISS_DISCOUNT = 0.7  # A sample misses if all its candidates are used, and then matters this much as before.
MAX_MISSES = 12  # A group gets random pairs for the rest of the round once a sample has missed this often.
NEED_DAMPING = 2  # A sample with the variance v has a need of its crowding times v² / (v + this).
CROWD_WIDENING = 4  # The crowd around a score is blurred by this many times the score's variance.
SLOTS_PER_PAIR = 32  # The table of used pairs takes one unused pair in this many for a used one.

# `python -m benchmarks.savings top` does so for rounds that aim at the top.
MIN_DENSITY = 1e-9  # Samples far from the cut keep this weight, so that their variances still order them.

# `python -m benchmarks.savings essay confidence --log-odds FILE` does so for answers with a confidence.
PLATEAU_LEVEL = 0.8  # The plateau is the margins at which an answer tells this share of the most that it can.
PLATEAU_REACH = 0.7  # Candidates are drawn across this share of the plateau.
MIN_BLUR = 0.1  # This is added to twice a margin's variance, so that the plateau's edge is never sharp.

# `python -m benchmarks.targets` measures the rounds of a study with a target.
TARGET_MARGIN = 0.17  # A later round aims to leave this share less unexplained than the target allows.

# `python -m benchmarks.decisions growth` measures the bias and coverage of growth on an old scale. Its
# studies are too small to reach MOST_OLD_SAMPLES or MOST_LINKS.
MOST_OLD_SAMPLES = 500  # Many of the old study's samples are sent again, so that their errors average out.
LINKS_PER_SAMPLE = 2
FEWEST_LINKS = 100
MOST_LINKS = 4_000
LINK_REACH = 0.1  # An old partner is drawn this share of the old ranking away from an even match.
LINK_TRIES = 30  # A link that repeats a pair is drawn again from twice as far, at most this often.

# `python -m benchmarks.projects speed` times the swaps that mend repeated pairs in a random matching.
SWAPS = 20_000
SWAPS_PER_CLASH = 10

# No benchmark bears on these, since no simulated request fails.
MIN_BRIDGES = 2  # A round gives at least this many links to a component that is cut off from the largest.
SAMPLES_PER_BRIDGE = 4  # A larger component gets one link for this many of its samples.
