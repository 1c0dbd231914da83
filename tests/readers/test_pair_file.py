import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.pair_file import read_pairs

IDS = ["007", "7", "NA"]


def test_pairs_keep_their_order_and_may_be_reversed(save):
    first, second = read_pairs(save("id 2;id 1\n7;007\n007;7\n7 ;NA\n"), IDS)
    assert (first.tolist(), second.tolist()) == ([0, 1, 2], [1, 0, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID1,ID2\n7,NA\n7,07\nNA,x\n", r'row 3 has "07" under ID2.*likewise row 4'),
        ("ID1,ID2\n7,NA\nNA,NA\n", 'row 3 pairs "NA" with itself'),
        ("ID1,ID2\n7,NA\nNA,7\n7,NA\n", "rows 2 and 4"),
        ("left,right\n7,NA\n", 'no column "ID1"'),
        ("ID1,ID2\n", "no pairs"),
        ("7,007\n007,7\n", "begins ID1,ID2"),
    ],
)
def test_faulty_pairs_are_refused_with_their_rows(save, content, message):
    with pytest.raises(InputError, match=message):
        read_pairs(save(content, "pairs.csv"), IDS)
