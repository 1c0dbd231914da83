import openpyxl
import pytest

from pairwise_pipeline.readers.samples import read_samples
from simulation.documents import zipped


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="samples.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write a workbook with a sheet of rows for each keyword."""

    def workbook(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "samples.xlsx")
        return tmp_path / "samples.xlsx"

    return workbook


@pytest.fixture
def read(save):
    """Read files as a zip archive."""
    return lambda files, **options: read_samples(save(zipped(files), "class.zip"), **options)


@pytest.fixture
def text_of(read):
    return lambda name, content: read({name: content, "y.txt": "Y", "z.txt": "Z"})["text"][0]
