"""How large a sample, a file and a study may be. Past a limit we refuse; we never cut."""

from pairwise_pipeline.errors import InputError

MAX_ID_CHARACTERS = 500
MAX_SAMPLE_CHARACTERS = 500_000
MAX_DOCUMENT_BYTES = 50_000_000  # Pictures can make a short Word document large.
MAX_TABLE_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # This counts the workbook once it is unpacked.
MAX_EMPTY_CELLS = 20_000_000  # These lie between A1 and a sheet's last row and column.
MAX_ARCHIVE_BYTES = 1_000_000_000  # This counts the documents once they are unpacked.
MAX_ARCHIVE_TEXT = 100_000_000
MAX_ARCHIVE_LINES = 1_000_000
MAX_ARCHIVE_FILES = 50_000
MAX_FOLDER_DEPTH = 8
MAX_TAGS = 1_000_000  # This counts the HTML or XML tags of one document.
MAX_RTF_BYTES = 10_000_000  # Pictures are not counted.
MAX_PDF_PAGES = 1_000
MAX_COLUMNS = 2_000
MAX_SAMPLES = 1_000_000
MAX_SYSTEMS = 2_000  # The leaderboard inverts a matrix with a row for each.
MAX_REQUESTS = 10_000_000

# This is no limit of ours: Excel cuts a longer text to this length, and does not always say so.
EXCEL_CELL_CHARACTERS = 32_767
SLIM_DOWN = "Remove what the study does not need from it, such as pictures or unused columns."


def check_bytes(place: str, size: int, limit: int, fix: str = SLIM_DOWN) -> None:
    if size > limit:
        raise InputError(f"{place} takes {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB. {fix}")


def check_tags(name: str, tags: int) -> None:
    if tags > MAX_TAGS:
        raise InputError(
            f"{name} has {tags:,} formatting tags, and the limit is {MAX_TAGS:,}. Save it as plain text."
        )


def too_long(name: str, what: str, most: int) -> InputError:
    return InputError(
        f"{name}: the {what} is over the limit of {most:,} characters. Shorten it, or remove the sample."
    )


def check_sample_count(place: str, samples: int, skipped: dict[str, str]) -> None:
    if samples < 2:
        raise InputError(
            f"{place} holds {'one sample' if samples else 'no samples'}. A comparison needs two: add more."
            + "".join(f"\n  Skipped {what}: {why}." for what, why in list(skipped.items())[:10])
        )
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{place} holds {samples:,} samples, and the limit is {MAX_SAMPLES:,}. Split them into studies."
        )


def check_study_size(requests: int, samples: int, design: str) -> None:
    """Call this with the planned count, before any pair is built."""
    if requests > MAX_REQUESTS:
        fix = {
            "all": 'Choose design = "balanced" or "adaptive", which need only a few requests per sample.',
            "file": "List fewer pairs.",
        }.get(design, "Ask for fewer comparisons under [pairs].")
        raise InputError(
            f'study.toml: design = "{design}" on {samples:,} samples makes {requests:,} requests, '
            f"and the limit is {MAX_REQUESTS:,}. {fix}"
        )
