"""Which words are taken for a pupil's name."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairwise_pipeline.readers.pupils.masking import hide_names
from pairwise_pipeline.readers.pupils.names import RunTogether, Writer, name_in

ROSTER = ["Young, Will", "Núñez-Dufrêne, Inès", "Bram Jan van den Oord", "Róisín O'Keeffe", "Jörg Müller"]
ROSTER += ["Łucja Søndergaard", "王小明", "Иван Петров", "Mark Adeyemi", "May Thistlewood", "So Me"]
BODY = "The buses run late, and it will be the young who wait for some of them in the rain. " * 4


def hidden(text, writer="", guess="", known=ROSTER):
    return hide_names([text, BODY], [Writer(writer, guess), Writer()], known)[0][0]


@pytest.mark.parametrize(
    "name",
    [
        *("Will Young", "WILL YOUNG", "Young, Will", "Will\nYoung", "Will T. Young", "Will Tobias Young"),
        *(
            "Ines Nunez Dufrene",
            "inès núñez-dufrêne",
            "Inès Núñez",
            unicodedata.normalize("NFD", "Inès Núñez"),
        ),
        *(
            "Bram van den Oord",
            "van den Oord, Bram Jan",
            "Roisin O’Keeffe",
            "Roisin OKeeffe",
            "Joerg Mueller",
        ),
        *("Lucja Sondergaard", "王小明", "ПЕТРОВ Иван", "MarkAdeyemi", "mark adeyemi", "Mark Ade-\nyemi"),
    ],
)
def test_a_classmates_full_name_goes_however_it_is_written(name):
    assert hidden(f"{BODY}I asked {name}’s sister. {BODY}") == f"{BODY}I asked [name]’s sister. {BODY}"


@pytest.mark.parametrize("address", ["mark.adeyemi", "mark_adeyemi", "markadeyemi"])
def test_a_name_in_an_address_goes(address):
    assert hidden(f"Write to {address}@school.example now.") == "Write to [name]@school.example now."


@pytest.mark.parametrize(
    ("writer", "text"),
    [
        ("May Thistlewood", "May the council listen. {}"),
        ("May Thistlewood", "May the Council Listen\n\n{}"),
        ("May Thistlewood", "14 May 2026\nMay 14, 2026\n\n{}"),
        ("May Thistlewood", "{}We shall meet in May"),
        ("Mark Adeyemi", "Mark Twain\n\n{}\n\nby Mark Twain"),
        ("Mark Adeyemi", "{}Mark Twain wrote it. {}"),
        ("Will Young", "{}\n\n“Will!”\n\n{}"),
        ("Will Young", "{}Nobody knows if the young will wait. Will young people wait? {}"),
        ("Will Young", "{}'Mark!' Adeyemi turned. In May, thistlewood burns. {}"),
        ("Will Young", "{}Ask Will. Young people do. {}"),
        ("Will Young", "Mark\n\n{}\n\nThistlewood 2\n\n{}Judge O'Keeffe and van den Oord said so."),
    ],
)
def test_ordinary_words_and_other_peoples_lone_names_stay(writer, text):
    assert hidden(text := text.replace("{}", BODY), writer) == text


@pytest.mark.parametrize("writer", ["Adeyemi, Daniel", RunTogether("adeyemidaniel")])
@pytest.mark.parametrize(
    "text",
    [
        *(
            "<Daniel>\n{}",
            "My Holiday by <Daniel>\n\n{}",
            "Name: <daniel>   Class: 7B\n{}",
            "<Daniel> 7B\n{}",
        ),
        *("<Daniel>’s story\n{}", "<Dan Adeyemi>\n{}", "{}\n<Adeyemi> 2\n{}", "{}\nPage 2 | <ADEYEMI>\n{}"),
        *(
            "{}\n\n- <D. Adeyemi>",
            "{}\nThanks for reading, <Daniel>",
            "{}The end. <Daniel>",
            "{}\nLove from <Daniel> xx",
            "{}\nBy <Daniel>! 🙂",
            "{}\n<Daniel A>.",
        ),
        "{}I am <Daniel Adeyemi> and I say so. {}",
    ],
)
def test_the_writers_own_name_goes_from_a_heading_a_page_header_or_a_signature(writer, text):
    before, _, rest = text.replace("{}", BODY).partition("<")
    name, _, after = rest.partition(">")
    assert hidden(before + name + after, writer, known=[]) == f"{before}[name]{after}"


@pytest.mark.parametrize(
    "id_", ["Ada Quill", "quill_ada", "AdaQuill", "Ada Quill - essay 2", "ada.quill@x.org"]
)
def test_an_id_that_reads_as_a_name_goes_from_its_own_text_alone(id_):
    text = f"Ada Quill\n\n{BODY}I, ada quill, agree.\n\nAda"
    masked, counts = hide_names([text, text], [Writer(label=id_), Writer()], [])
    assert masked == [f"[name]\n\n{BODY}I, [name], agree.\n\n[name]", text] and counts == [3, 0]


@pytest.mark.parametrize("id_", ["S14", "essay_12", "a_001", "Essay 1", "task two/model one", "3f2a-9b1c"])
def test_a_code_is_no_name(id_):
    assert not name_in(id_)


def test_a_file_that_is_named_after_its_topic_keeps_the_topic():
    text = "We must change. Nothing matters more than climate change, and climate change will not wait."
    assert hidden(text, guess=name_in("Climate Change")) == text
    assert hidden("Blue Sky", guess=name_in("Blue Sky")) == "Blue Sky"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([*"., \n-’2(明", "Will", "Young", "will", "Inès", "O", "A", "by "])).map("".join)
)
def test_nothing_but_names_is_lost_and_the_count_is_true(text):
    [masked], [count] = hide_names([text], [Writer("Will Young")], ROSTER)
    pieces, at = masked.split("[name]"), 0
    assert len(pieces) == count + 1
    for piece in pieces:
        at = text.index(piece, at) + len(piece)
    assert text.startswith(pieces[0]) and text.endswith(pieces[-1]) and (count or masked == text)
