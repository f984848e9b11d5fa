"""Reads multiple choice and open questions, in a user's table and in each published layout."""

import base64
import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

from hubspoke import InputError
from hubspoke.data.asking import choice_request, open_request, options_in, yes_no_request
from hubspoke.data.images.photo import each_of
from hubspoke.data.sets.load import load_sets
from hubspoke.data.sets.question_cells import split_options
from hubspoke.data.sets.rotations import rotations

import colour_quiz as quiz


def png(number, side=None):
    noise = side and np.random.default_rng(number).integers(0, 256, (side, side, 3), np.uint8)
    (Image.fromarray(noise) if side else quiz.photo(number)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def stored(number):
    return {"bytes": png(number), "path": None}


def in_base64(number, side=None):
    return base64.b64encode(png(number, side)).decode()


@pytest.fixture
def read(tmp_path):
    """Saves the rows in a file of that kind, and gives its sets."""

    def sets(rows, suffix="parquet", **options):
        path = tmp_path / f"set.{suffix}"
        if suffix == "parquet":
            pl.DataFrame(rows, infer_schema_length=None).write_parquet(path)
        elif suffix == "json":
            path.write_text(json.dumps(rows))
        else:
            with path.open("w", newline="") as file:
                names = list(dict.fromkeys(name for row in rows for name in row))
                writer = csv.DictWriter(file, names, delimiter="\t" if suffix == "tsv" else ",")
                writer.writeheader()
                writer.writerows(rows)
        return list(load_sets(path, **options).items.benchmarks.values())

    return sets


def questions(benchmark):
    """Each one's text, its options, and the right one."""
    first = benchmark.rows.filter(rotation=0).group_by("question", maintain_order=True)
    return (
        first.agg(
            pl.first("stem"), "option", right=pl.col("option").filter(~pl.col("foiled")).first()
        )
        .drop("question")
        .rows()
    )


def colours(benchmark):
    names = benchmark.rows.unique("question", maintain_order=True)["photo"]
    return [[quiz.colour_of(each.open()) for each in each_of(benchmark.photos[n])] for n in names]


ASKED = {"image": stored(0), "question": "Which?"}


@pytest.mark.parametrize("answer", ["B", "b", "(B)", "B.", "a dog", "A dog.", "B. a dog"])
def test_an_answer_is_a_letter_or_an_options_text(read, answer):
    rows = [ASKED | {"A": "a cat", "B": "a dog", "C": "None", "D": None, "answer": answer}]
    listed = [ASKED | {"choices": ["a cat", "a dog", "None"], "answer": answer}]
    for table in (rows, listed):
        assert questions(*read(table)) == [("Which?", ["a cat", "a dog", "None"], "a dog")]


def test_numbers_that_pandas_made_floats_are_the_options_that_were_typed(read):
    rows = [
        {"image": in_base64(0), "question": "How many?", "A": 1, "B": 2, "C": c, "answer": answer}
        for c, answer in (("3.0", 3), ("", 1))
    ]
    assert questions(*read(rows, "csv")) == [
        ("How many?", ["1", "2", "3"], "3"),
        ("How many?", ["1", "2"], "1"),
    ]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"A": "cat", "B": "dog", "answer": "1"}, "could count from 0 or from 1"),
        ({"A": "cat", "B": "dog", "answer": "E"}, "none of the letters A, B"),
        ({"A": "B", "B": "A", "answer": "A"}, "is a letter, and also the text of option B"),
        ({"A": "cat", "B": "#N/A", "answer": "A"}, "a spreadsheet's error"),
    ],
)
def test_an_unclear_answer_is_refused_with_its_row(read, cells, cause):
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        read([ASKED | {"A": "cat", "B": "dog", "answer": "dog"}, ASKED | cells])


def test_a_table_that_lacks_its_answers_or_its_options_says_so(read):
    with pytest.raises(InputError, match="multiple choice with no column answer"):
        read([ASKED | {"A": "cat", "B": "dog"}])
    rows = [ASKED | {"option1": "cat", "option2": "dog", "answer": letter} for letter in "AB"]
    with pytest.raises(InputError, match="--columns A=THEIRS"):
        read(rows)
    (benchmark,) = read(rows, columns={"A": "option1", "B": "option2"})
    assert [right for *_, right in questions(benchmark)] == ["cat", "dog"]


def test_options_may_stand_in_the_question(read):
    rows = [ASKED | {"question": "Which? (A) cat (B) dog", "answer": letter} for letter in "AB"]
    assert questions(*read(rows)) == [("Which?", ["cat", "dog"], right) for right in ("cat", "dog")]


def test_vlmevalkits_copies_are_one_item_and_its_photos_are_in_base64(read):
    def row(index, image, options, answer, **more):
        cells = {"index": index, "image": image, "question": f'Which "one",\nnumber {index % 10}?'}
        return cells | dict(zip("ABC", options, strict=False)) | {"answer": answer} | more

    (benchmark,) = read(
        [
            row(1_000_001, "1", "zxy", "B"),
            row(1, in_base64(1), "xyz", "A", hint="Look.", category="first"),
            row(2, "1", "pq", "B", hint="nan"),
            row(3, str([in_base64(2), in_base64(3)]), "pq", "A"),
            row(4, in_base64(0, side=300), "pq", "A"),
            row(5, in_base64(0), "pq", ""),
            row(6, in_base64(0), "pq", "C"),
            row(7, "", "pq", "A"),
        ],
        "tsv",
    )
    assert questions(benchmark)[:2] == [
        ('Look.\nWhich "one",\nnumber 1?', ["x", "y", "z"], "x"),
        ('Which "one",\nnumber 2?', ["p", "q"], "q"),
    ]
    assert colours(benchmark)[:3] == [["green"], ["green"], ["blue", "white"]]
    assert "".join(benchmark.rows.filter(question=0)["option"]) == "xyzzxy"
    assert next(iter(benchmark.shape.official)) == "circular_accuracy"
    assert (benchmark.account.read, benchmark.account.left_out) == (
        7,
        {"with no answer": 1, "whose right option is empty": 1, "with no photo": 1},
    )
    assert csv.field_size_limit() == 2**17


def test_base64_that_a_spreadsheet_cut_is_refused_briefly(read):
    rows = [{"image": in_base64(0, 300)[:32767], "question": "Red?", "label": n} for n in (0, 1)]
    with pytest.raises(InputError, match="line 2: image is not whole base64") as refusal:
        read(rows, "tsv")
    assert len(str(refusal.value)) < 400


@pytest.mark.parametrize(
    ("cells", "metric", "group"),
    [
        (
            {"index": 7, "question": "Which?", "hint": "nan", "A": "x", "B": "y", "C": "nan"}
            | {"answer": "B", "category": "g", "L2-category": "h", "source": "s", "split": "dev"},
            "circular_accuracy",
            "g",
        ),
        (
            {"index": 0, "question": "Which?\nOptions: A: x, B: y, C: nan, D: nan", "answer": "B"}
            | {"category": "g", "l2_category": "h"},
            "choice_accuracy",
            "g",
        ),
        (
            {"idx": 0, "type": "2D", "task": "g", "source": "COCO", "question": "Which?"}
            | {"prompt": "Which? Select", "choices": ["x", "y"], "answer": "(B)"},
            "macro_accuracy",
            "g",
        ),
        (
            {"question": "Which?", "choices": ["x", "y"], "answer": 1, "hint": "", "subject": "g"},
            "choice_accuracy",
            "g",
        ),
        (
            {
                "question_id": "q",
                "question": "Which?",
                "choices": ["x", "y"],
                "correct_choice_idx": 1,
            },
            "choice_accuracy",
            None,
        ),
    ],
    ids=["MMBench", "MMStar", "CV-Bench", "ScienceQA", "A-OKVQA"],
)
def test_published_layouts(read, cells, metric, group):
    (benchmark,) = read([cells | {"image": stored(2)}])
    assert questions(benchmark) == [("Which?", ["x", "y"], "y")]
    assert (next(iter(benchmark.shape.official)), benchmark.rows["group"][0]) == (metric, group)
    assert benchmark.tests.startswith("Picks an option")


def test_science_qas_rows_with_no_photo_are_counted(read):
    cells = {"question": "Which?", "choices": ["1", "2"], "answer": 0, "hint": ""}
    (benchmark,) = read([cells | {"image": stored(0)}, cells | {"image": None}])
    assert questions(benchmark) == [("Which?", ["1", "2"], "1")]
    assert benchmark.account.left_out == {"with no photo": 1}


def test_mmvp_and_a_okvqa_name_their_photos_by_number(read, tmp_path):
    (tmp_path / "MMVP Images").mkdir()
    for n in (1, 2, 3):
        quiz.photo(n).save(tmp_path / "MMVP Images" / f"{n}.jpg")
    quiz.photo(0).save(tmp_path / "000000000042.jpg")
    cells = {"Question": "Open?", "Options": "(a) Open (b) Closed"}
    rows = [{"Index": n} | cells | {"Correct Answer": f"({'ba'[n % 2]})"} for n in (1, 2, 3)]
    (mmvp,) = read(rows, "csv", limit=1)
    assert [right for *_, right in questions(mmvp)] == ["Open", "Closed"]
    assert (colours(mmvp), set(mmvp.shape.clusters)) == ([["green"], ["blue"]], {0})
    assert mmvp.account.left_out == {"without the other question of its pair": 1}
    row = {"question_id": "q", "image_id": 42, "question": "Which?", "choices": ["x", "y"]}
    assert colours(*read([row | {"correct_choice_idx": 0}], "json")) == [["red"]]


def test_blink_has_several_photos_and_takes_its_prompt(read):
    row = {"idx": "val_1", "sub_task": "Jigsaw", "question": "Which?", "choices": ["2nd", "3rd"]}
    row["prompt"] = "The first is cut. Which fits?\n(A) 2nd\n(B) 3rd"
    row |= {"image_1": stored(0), "image_2": stored(1), "image_3": stored(2), "image_4": None}
    (benchmark,) = read([row | {"answer": "(B)"}, row | {"answer": "hidden"}])
    assert questions(benchmark) == [("The first is cut. Which fits?", ["2nd", "3rd"], "3rd")]
    assert colours(benchmark) == [["red", "green", "blue"]]
    assert benchmark.account.left_out == {"with no answer": 1}


def test_naturalbench_gives_a_set_for_each_half(read):
    def row(kind, questions, answers):
        cells = {"Index": kind, "Question_Type": kind, "Image_0": stored(0), "Image_1": stored(1)}
        cells |= {f"Question_{n}": text for n, text in enumerate(questions)}
        names = (f"Image_{p}_Question_{q}" for p in (0, 1) for q in (0, 1))
        return cells | dict(zip(names, answers, strict=True))

    texts = "Hue?\nOption: A:red; B:green;", "Warm? A. No. B. Yes."
    plain, choice = read(
        [
            row("yes_no", ("Red?", "Green?"), ["Yes", "No", "No", "Yes"]),
            row("multiple_choice", texts, "ABBA"),
        ]
    )
    assert (plain.name, choice.name) == ("set", "set/multiple_choice")
    assert [right for *_, right in questions(choice)] == ["red", "Yes.", "green", "No."]
    assert colours(choice) == [["red"], ["red"], ["green"], ["green"]]


def test_mme_is_not_taken_for_pope(read):
    rows = [
        {"question_id": f"{kind}/{n}.png", "image": stored(n), "category": kind}
        | {"question": f"Is it {said}? Please answer yes or no.", "answer": said}
        for n, kind in enumerate(["color", "OCR", "code_reasoning"])
        for said in ("Yes", "No")
    ]
    perception, cognition = read(rows)
    assert (perception.name, cognition.name) == ("set/perception", "set/cognition")
    assert perception.shape.official["mme_score"] == 1.5


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        *(("None", ["None"]), (2, ["2"]), (["a", "b"], ["a", "b"]), ("['a', 'b']", ["a", "b"])),
        *(("[2, 2, 3]", ["2", "2", "3"]), ([{"answer": "a", "answer_id": 1}], ["a"])),
    ],
)
def test_an_open_question_has_one_answer_or_several(read, cell, answers):
    (benchmark,) = read([ASKED | {"question_id": 1, "answer": cell}])
    assert json.loads(benchmark.rows["answers"][0]) == answers
    assert list(benchmark.shape.official) == ["exact_match"]


def test_a_table_whose_answers_are_all_yes_or_no_is_of_yes_no_questions(read):
    (benchmark,) = read([ASKED | {"answer": said} for said in ("Yes", "no.")])
    assert (benchmark.shape.asks, benchmark.shape.foiled.tolist()) == ("question", [False, True])


@pytest.mark.parametrize(
    ("text", "question", "options"),
    [
        ("Which?\nChoices:\n(A) red, dark\n(B) blue", "Which?", ["red, dark", "blue"]),
        ("Is (A) or (B) taller?\n(A) left\n(B) right", "Is (A) or (B) taller?", ["left", "right"]),
        (
            "Take A: a jar. Which?\nOptions: A: plan B., B: no",
            "Take A: a jar. Which?",
            ["plan B.", "no"],
        ),
        ("Which is vitamin A?", "Which is vitamin A?", []),
    ],
)
def test_options_are_parted_from_their_question(text, question, options):
    found, by_letter = split_options(text)
    assert (found, list(by_letter.values())) == (question, options)


@pytest.mark.parametrize(
    ("options", "orders"),
    [
        (["x", "y", "z"], "012 120 201"),
        (["x", "y", "z", "None of the above"], "0123 1203 2013"),
        (["x", "y", "all above are wrong", "z"], "0123 1023"),
        (["none of these", "x", "y"], "012 021"),
        (["x", "y", "z", "Both A and B"], "0123"),
        (["x", "y", "z", "w", "neither A nor C"], "01234 03214"),
        (["both above the line", "Point A and B"], "01 10"),
    ],
)
def test_an_option_that_speaks_of_others_does_not_move(options, orders):
    assert " ".join("".join(map(str, order)) for order in rotations(options)) == orders


def test_a_question_gets_an_instruction_only_if_it_lacks_one():
    assert yes_no_request("Is it red? ") == "Is it red? Answer yes or no."
    for asked in ("Is it red? Please answer Yes or No.", "Red (yes/no)?", "Red? Say 'yes' or 'no'"):
        assert yes_no_request(asked) == asked
    assert open_request("What is the answer to the word puzzle?").count("\n") == 1
    assert "\n" not in open_request("Who? Answer in one word.")
    assert options_in(choice_request("Which?\nA. this", ["A. one\ntwo", "b"])) == [
        "A. one two",
        "b",
    ]
