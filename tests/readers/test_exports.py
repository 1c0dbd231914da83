import numpy as np
import openpyxl
import pandas as pd
import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.samples import read_samples
from pairwise_pipeline.readers.tables.cells import typed_columns
from pairwise_pipeline.readers.tables.table import read_table
from simulation.documents import open_document

LONG = "An essay that runs on for rather longer than any label would."
QUESTION = "Describe one thing that you would change in your town."
IMPORT_IDS = '"{""ImportId"":""startDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"\n'


@pytest.mark.parametrize(
    "labels",
    [
        f"Start Date,Response ID,{QUESTION}\n{IMPORT_IDS}",
        f"Start Date,Response ID,{QUESTION}\n",
        f"Startdatum,Antwort-ID,{QUESTION}\n",
        "",
    ],
    ids=["csv", "as in the workbook", "German", "already removed"],
)
def test_a_surveys_labels_and_unanswered_rows_are_no_samples(save, labels):
    rows = f"1 May,R_a,{LONG}\n1 May,R_b,\n2 May,R_c,{LONG}\n2 May,R_d, - \n"
    path = save(f"StartDate,ResponseId,Q1\n{labels}{rows}")
    for source in (path, pd.read_csv(path)):
        samples = read_samples(source, text_column="Q1")
        assert samples["ID"].tolist() == ["R_a", "R_c"]
        assert len(samples.attrs["skipped"]) == labels.count("\n") + 2
    assert read_samples(path, text_column="Q1", allow_empty=True)["text"].tolist() == [LONG, "", LONG, ""]


def test_a_preview_of_a_survey_is_no_sample(save):
    path = save("Status,Progress,ID,text\nType,Progress,Who,Q\nSurvey Preview,9,a,x\nIP,9,b,y\nIP,9,c,z\n")
    assert read_samples(path)["ID"].tolist() == ["b", "c"]


def test_a_header_may_repeat_unless_it_is_used(save):
    path = save(f"id,1.0,essay,1.0\na,0,{LONG},1\nb,1,{LONG},1\n")
    assert list(read_samples(path)) == ["ID", "text", "1.0", "1.0_2"]
    with pytest.raises(InputError, match=r'more than one column "1\.0"'):
        read_samples(path, reference_column="1.0")
    with pytest.raises(InputError, match='more than one column "Q"'):
        read_samples(save(f"id,Q,Q\na,No,{LONG}\nb,No,{LONG}\n"))


def test_a_question_can_be_a_header(save):
    assert len(read_samples(save(f"Your name,{QUESTION}\nida,{LONG}\njo,{LONG}\n"))) == 2
    with pytest.raises(InputError, match="which column holds the IDs"):
        read_samples(save(f"Zeit,Wer,{QUESTION}\n10:00,ida,{LONG}\n10:01,jo,{LONG}\n"))


@pytest.mark.parametrize(
    "ids",
    [
        ("ida moss", "Jo van Eck", "ka li"),
        ("i@x.org", "jo2@x.org", "ka@y.org"),
        ("3f-a9", "b07c", "1d"),
        ("李明", "Ørn O'Neil", "de la Cruz"),
    ],
)
@pytest.mark.parametrize("row", ["{0},{1}", "{1},{0}", "7A;{0};{1};3", "{0}\t{1}"])
@pytest.mark.parametrize("texts", [('"Stop', 'He is 6"', "Fine"), ('"Stop', "Fine", 'He is 6"')])
def test_stray_quotes_swallow_no_rows_whatever_the_ids(save, ids, row, texts):
    lines = [
        row.format("ID", "text").replace("7A", "class").replace("3", "mark"),
        *map(row.format, ids, texts, strict=True),
    ]
    with pytest.raises(InputError, match="quotation mark"):
        read_table(save("\n".join(lines)))


@pytest.mark.parametrize("own", ["S1", "ida moss"])
@pytest.mark.parametrize(
    "essay",
    ["My day\nWhen I woke,it was dark", "Roses are red,\nSky is blue,\nThe end,", "Hi\n\tNew,line\nEnd"],
)
def test_an_essay_of_several_lines_is_not_taken_for_rows(save, own, essay):
    assert read_table(save(f'ID,text\n{own},"{essay}"\n'))["text"].tolist() == [essay]


def test_a_file_that_quotes_its_other_essays_has_the_benefit_of_a_doubt_only(save):
    sound = "ID,text\n" + "".join(f'Ida {name},"One\nTwo"\n' for name in ("Ash", "Elm", "Oak"))
    assert len(read_table(save(sound + 'Jo Fir,"My day\nWell,I woke up"\n'))) == 4
    with pytest.raises(InputError, match="swallow"):
        read_table(save(sound + 'Jo Fir,"Stop\nKa van Eck,He is 6"\n'))


def test_a_stray_byte_is_pointed_to(save):
    rows = "".join(f"{n}\t{LONG} It’s “fine”.\n" for n in range(3)).encode("cp1252")
    with pytest.raises(InputError, match="line 5"):
        read_table(save(b"ID\ttext\n" + rows + b"4\tThe end\x9d\n"))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_a_table(save, indent):
    frame = pd.DataFrame({"ID": ["007", "b"], "text": ["One", "Two"]})
    assert read_samples(save(frame.to_json(orient="records", indent=indent), "t.json")).equals(frame)


def test_a_far_cell_is_named_before_the_sheet_is_loaded(save, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["ID", "text"])
    book.active["XFD9000"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "styled.xlsx")
    assert list(read_table(tmp_path / "styled.xlsx")) == ["ID", "text"]
    book.active["XFD5000"] = " "
    book.save(tmp_path / "far.xlsx")
    sheet = """<table:table><table:table-row table:number-rows-repeated="4999"/><table:table-row>
        <table:table-cell table:number-columns-repeated="16383"/>
        <table:table-cell office:value-type="string"/>
        </table:table-row></table:table>"""
    for path in (tmp_path / "far.xlsx", save(open_document(sheet), "far.ods")):
        with pytest.raises(InputError, match="XFD5000"):
            read_table(path)


def test_a_frame_reads_as_its_file_would_and_is_left_alone():
    frame = pd.DataFrame(
        {"text": [" One", "Two"], "mark": [3.0, np.nan], 5: [1, "x"]}, pd.Index([7, 8], name="ID")
    )
    before = frame.copy()
    assert read_samples(frame).values.tolist() == [["7", "One", "3", "1"], ["8", "Two", "", "x"]]
    assert frame.equals(before) and not frame.attrs
    with pytest.raises(InputError, match="text is empty in row 8"):
        read_samples(frame.assign(text=["One", None]))


def test_levels_are_read_as_their_places(save):
    path = save("ID,text,level\na,x, gds \nb,x,None\nc,x,\nd,x,EXS\n")
    samples = read_samples(path, reference_column="level", levels=["None", "EXS", "GDS"])
    np.testing.assert_equal(samples["level"].to_numpy(), [3, 1, np.nan, 2])
    with pytest.raises(InputError, match=r'row 5 has "EXS".*none of the levels "None" and "GDS"'):
        read_samples(path, reference_column="level", levels=["None", "GDS"])
    numbered = pd.DataFrame({"ID": ["a", "b"], "text": "x", "level": ["4.0", "2"]})
    assert read_samples(numbered, reference_column="level", levels=[2, 4])["level"].tolist() == [2, 1]


def test_only_columns_of_plain_numbers_are_typed():
    kept = {"ID": ["1", "2"], "class_id": ["1", "2"], "zip": ["01", "12"], "card": ["1" * 16, "2"]}
    kept |= {"code": ["1e5", "2"], "doubt": ["1,250", "2"], "word": ["1", "B"], "empty": ["", ""]}
    typed = typed_columns(pd.DataFrame(kept | {"age": ["11", "NA"], "mark": ["3,5", " -2"]}))
    assert typed[list(kept)].to_dict("list") == kept
    assert (typed["age"].tolist(), typed["mark"].tolist()) == ([11, pd.NA], [3.5, -2])
