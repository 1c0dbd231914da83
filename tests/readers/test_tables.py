import zipfile

import pandas as pd
import pytest
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.tables import table as tables
from pairwise_pipeline.readers.tables import workbooks
from pairwise_pipeline.readers.tables.table import read_table

CLEAN = 'ID,text\n007,"We met at the café, and it didn’t rain.\nShe said ""hello""."\nNA,Short\n1e5,\n'
ROWS = [["007", 'We met at the café, and it didn’t rain.\nShe said "hello".'], ["NA", "Short"], ["1e5", ""]]


def delimited(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"café{delimiter}", "café,")


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line endings": CLEAN.replace("\n", "\r"),
    "Excel's Unicode text": delimited("\t").encode("utf-16"),
    "semicolons": delimited(";"),
    "Excel's separator line": "sep=;\n" + delimited(";"),
    "spaces after commas": delimited(", "),
    "padded header": CLEAN.replace("ID,text", " ID ,text "),
    "title": "Spring essays\n\n" + CLEAN,
    "title with a comma": "Essays, spring\n" + CLEAN,
    "notes above": "Essays,\nSaved:,3 May\n,\n" + CLEAN,
    "empty rows": CLEAN.replace("NA,", "\n,\nNA,") + "\n\n",
    "joined files": CLEAN.replace("NA,", "ID,text\nNA,"),
    "joined files with marks": CLEAN.replace("NA,", "\ufeffID,text\nNA,").encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form):
    table = read_table(save(SAVED_AS[form]))
    assert (list(table.columns), table.values.tolist()) == (["ID", "text"], ROWS)


def test_rows_are_numbered_as_a_spreadsheet_shows_them(save, workbook):
    assert list(read_table(save('Title\n\nID,text\na,"x\ny"\n\nb,z\n')).index) == [4, 6]
    table = read_table(workbook(One=[[], [None, "Title"], [None, "ID", "text"], [], [None, "a", "x"]]))
    assert table.to_dict("index") == {5: {"ID": "a", "text": "x"}}


def test_typed_formats_give_whole_numbers_without_decoration(save, workbook, tmp_path):
    values = [100000.0, 12345678901.0, 2.5, None]
    pd.DataFrame({"ID": list("abcd"), "n": values}).to_parquet(tmp_path / "t.parquet")
    book = workbook(One=[["ID", "n"], *zip("abcd", values, strict=True)])
    lines = save('{"n":100000}\n{"n":12345678901}\n\n{"n":2.5}\n{"n":null}\n', "t.jsonl")
    for path in (tmp_path / "t.parquet", book, lines):
        assert read_table(path)["n"].tolist() == ["100000", "12345678901", "2.5", ""]


def test_ids_that_pandas_saved_as_a_range_index_are_read(tmp_path):
    pd.DataFrame({"text": ["x", "y"]}, pd.RangeIndex(7, 9, name="ID")).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").to_dict("list") == {"ID": ["7", "8"], "text": ["x", "y"]}


def test_a_table_in_a_bucket_is_read():
    path = UPath("memory://read-table/samples.csv")
    path.write_bytes(CLEAN.encode())
    assert read_table(path).values.tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Wczoraj poszedłem do szkoły i spotkałem się z przyjaciółmi.", "cp1250"),
        ("Я пошёл в школу.", "cp1251"),
    ],
)
def test_another_code_page_is_asked_about_and_not_guessed(save, text, encoding):
    path = save(f"ID,text\na,{text}\n".encode(encoding))
    with pytest.raises(InputError, match=f"--encoding.*{encoding}"):
        read_table(path)
    assert read_table(path, encoding=encoding)["text"].tolist() == [text]


def test_several_sheets_of_data_need_a_choice(workbook):
    spring, autumn = [["ID", "text"], ["a", "x"]], [["ID", "text"], ["b", "y"]]
    assert len(read_table(workbook(Notes=[["Read me"]], Spring=spring, Empty=[]))) == 1
    path = workbook(Spring=spring, Autumn=autumn)
    for sheet in (None, "Winter"):
        with pytest.raises(InputError, match='"Spring" and "Autumn"'):
            read_table(path, sheet=sheet)
    assert read_table(path, sheet="autumn")["ID"].tolist() == ["b"]


def test_header_row_and_delimiter_settle_an_odd_layout(save):
    path = save("Essays, spring, 2026\nname;essay\na;x\n")
    with pytest.raises(InputError, match="--header-row"):
        read_table(path)
    assert read_table(path, header_row=2).values.tolist() == [["a", "x"]]
    assert read_table(save("ID~text\na~x, y\n"), delimiter="~").values.tolist() == [["a", "x, y"]]


def test_two_stray_quotes_do_not_swallow_the_rows_between(save):
    path = save('ID,text\nS1,"Stop\nS2,Fine\nS3,He is 6"\nS4,Fine\n')
    with pytest.raises(InputError, match="row 2 seems to swallow"):
        read_table(path)
    assert len(read_table(path, delimiter=",")) == 2
    assert len(read_table(save('ID,text\n1,"Long ago\n1,000 men came"\n2,"It was\n1905, I think"\n'))) == 2


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", 'ID,text\na,x\nb,"Stop\nc,y\n', {}, "row 3 .* quotation mark"),
        ("t.csv", 'ID,text\nAnn Lee,"Stop\nBo Li,Fine\nCy,He is 6"\n', {}, "row 2 seems to swallow"),
        ("t.tsv", 'ID\ttext\na\t"Stop," she said\n', {}, "row 2 .* quotation mark"),
        ("t.csv", "ID,text\na,x\nb,Yes, it is\n", {}, "row 3.* 3 cell"),
        ("t.csv", "ID,text,mark\na,x,1\nb,Yes, it is,\n", {}, "row 3.* 4 cell"),
        ("t.csv", "ID,text,\na,x,\nb,Yes, it is\n", {}, "row 3.* Give every column a name"),
        ("t.csv", "ID,text\na,first line\nsecond line\n", {}, "row 3.* 1 cell"),
        ("t.csv", "1,2,1\n3,4,4\n", {}, "row 1 .* looks like data"),
        ("t.csv", "", {}, "is empty"),
        ("t.csv", "\n\n", {}, "is empty"),
        ("t.csv", b"\x89PNG\r\n\x1a\n" + bytes(99), {}, "not plain text"),
        ("t.csv", b"ID,text\na,x\nb,caf\xe9\n", {"encoding": "utf-8"}, "line 3 is not valid utf-8"),
        ("t.csv", CLEAN.encode() + "b,A naïve café\n".encode("cp1252"), {}, "line 6 is not valid utf-8"),
        ("t.csv", CLEAN, {"encoding": "utf-16"}, "not valid utf-16"),
        ("t.csv", CLEAN, {"encoding": "klingon"}, "not the name of an encoding"),
        ("t.csv", CLEAN, {"delimiter": "comma"}, "one character"),
        ("t.csv", CLEAN, {"header_row": 40}, "nothing on row 40"),
        ("t.csv", CLEAN, {"header_row": 0}, "count from 1"),
        ("t.xlsx", b"PK\x03\x04 cut short", {}, "damaged"),
        ("t.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), {}, "password"),
        ("t.parquet", b"PAR1 cut short", {}, "damaged"),
        ("t.docx", b"PK", {}, "not a table"),
        ("t.jsonl", '{"a":1}\n{"a":\n', {}, "row 2 is not one JSON object"),
        ("t.jsonl", '[{"a":1}, 2]', {}, "not valid JSON with objects"),
        ("t.json", '{"a":[{"a":1}],"b":[{"a":1}]}', {}, "one list of records"),
        ("t.tar.gz", "x", {}, "Unpack it"),
        ("t.jsonl", '{"a":1,"a":2}', {}, "same key twice"),
        ("t.jsonl", '{"a":"x"}\n{"a":"\\ud83d"}', {}, "row 2 holds half of a character"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(save, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content, name), **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_table(tmp_path / "absent.csv")


def test_size_is_checked_before_parsing(save, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 1_000_000)
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 1_000_000)
    with pytest.raises(InputError, match="takes 2 MB, and the limit is 1 MB"):
        read_table(save(bytes(2_000_000)))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2_000_000))
    with pytest.raises(InputError, match="once unpacked"):
        read_table(tmp_path / "t.xlsx")
