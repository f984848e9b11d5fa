import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubspoke.data.captions import normalise
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.errors import InputError

CLEAN = 'image,caption,foil,split\na.jpg,a 12" pizza,a 12" cake,train\nb.jpg,NA,a café,test\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "foils.csv").write_bytes(text.encode(encoding))
    return read_foil_table(tmp_path / "foils.csv")[0]


def test_a_row_is_a_pair_and_its_text_stays_text(tmp_path):
    assert read(tmp_path, CLEAN).select("caption", "foiled", "pair", "split", "word").rows() == [
        ('a 12" pizza', False, 0, "train", "cake"),
        ('a 12" cake', True, 0, "train", "cake"),
        ("NA", False, 1, "test", "café"),
        ("a café", True, 1, "test", "café"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        "My foils, 2nd try\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("image,caption", " Image , CAPTION").replace("train", "Train "),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, saved):
    assert read(tmp_path, saved).equals(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("photo,caption,foil\na,b,c\n", "columns image, caption"),
        (CLEAN + "c.jpg,a cat,,test\n", "line 4: foil is empty"),
        (CLEAN + "c.jpg,a cat,a cat,test\n", "line 4: the foil is the same"),
        (CLEAN + "c.jpg,a cat,a dog,later\n", 'line 4: "later" is not a split'),
        (CLEAN + "c.jpg,a big, red cat,a dog,test\n", "line 4: more cells"),
        (CLEAN + 'c.jpg,"a cat,a dog,test\nd.jpg,a,b,test\n', "line 4.*quote"),
        ("image,caption,foil\na.jpg,a cat,1\n", "holds labels"),
    ],
)
def test_a_broken_table_names_the_line_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_another_encoding_is_refused_with_the_mend(tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(tmp_path, CLEAN, "cp1252")


def test_captions_that_differ_only_in_form_become_the_same():
    forms = ["A man's dog, asleep.", " a man 's  dog ,asleep .\n", "A MAN'S DOG, ASLEEP!"]
    assert set(map(normalise, forms)) == {"a man's dog, asleep"}


@pytest.mark.parametrize(("true", "false"), [("1.0", "0.0"), ("TRUE", "False"), (" yes", "No ")])
def test_the_usual_spellings_of_a_label_mean_the_same(tmp_path, true, false):
    table = "image,caption,label,pair\na.jpg,a cat,{},7\na.jpg,a dog,{},7\n"
    assert read(tmp_path, table.format(true, false))["foiled"].to_list() == [False, True]


TEXTS = st.text(st.sampled_from("ab é猫,;\t\n\"'=\\#%<"), min_size=1).filter(str.strip)


@given(
    captions=st.lists(TEXTS, min_size=1, max_size=4),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_whatever_a_csv_writer_saves_is_read_back(
    tmp_path_factory, captions, separator, ending, encoding
):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending)
        writer.writerows([("foil", "image", "caption"), *((f"x{c}", "a.jpg", c) for c in captions)])
    assert read_foil_table(path)[0]["caption"].to_list() == [
        t for c in captions for t in (c, f"x{c}")
    ]
