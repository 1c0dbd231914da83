import pytest

from tests.report.studies import shown_of, simulated, with_columns


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """An adaptive study of 24 samples with reasons and grades, whose first batch expired."""
    lab = simulated(
        tmp_path_factory.mktemp("report") / "essays",
        24,
        judge={"template": "explained"},
        pairs={"design": "adaptive", "comparisons_per_sample": 14, "rounds": 3, "seed": 5},
        sandbox={"expire_batches": 1},
    )
    lab.set(samples={"reference_column": "grade"})
    grades = ["" if n == 3 else n * 7 % 11 for n in range(24)]
    with_columns(lab, lab.texts, grade=grades, pupil=[f"Pupil Name {n}" for n in range(24)])
    # This runs before the fixture that keeps each test away from the developer's own database.
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PAIRWISE_DATABASE_URL", raising=False)
        lab.finish()
        return shown_of(lab)
