import polars as pl
import pytest

from hubspoke.data.sets.as_pairs import read_foil_sets
from hubspoke.errors import InputError

import official

PAIR = [("000000000007.jpg", "a cat", False), ("000000000007.jpg", "a dog", True)]


def test_sets_are_recognised_by_content_and_a_folder_means_all_of_them(tmp_path):
    crepe = {"filename": "000000000007.jpg", "caption": "a cat", "negative_caption": "a dog"}
    valse = {"image_file": "COCO_val2014_000000000007.jpg", "caption": "a cat", "foil": "a dog"}
    official.write_json(tmp_path / "a.json", {"3": crepe})
    official.write_json(
        tmp_path / "b.json", {str(n): valse | {"mturk": {"caption": n}} for n in (1, 2)}
    )
    official.write_json(tmp_path / "c.json", official.foil([7]))
    official.write_json(tmp_path / "boxes.json", official.instances([7]))
    sets, warnings, _ = read_foil_sets([tmp_path])
    assert [sets[name].select("photo", "caption", "foiled").rows() for name in "ab"] == [PAIR, PAIR]
    assert sets["c"]["pair"].to_list() == [0, 0, 1, 1]
    assert [warning.split()[0] for warning in warnings] == ["boxes.json"]
    with pytest.raises(InputError, match="a study does not take"):
        read_foil_sets([tmp_path / "boxes.json"])
    with pytest.raises(InputError, match=r'already use the name ".*/a"'):
        read_foil_sets([tmp_path, tmp_path / "a.json"])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.0, 1.0], ["No", "YES"]])
def test_a_labelled_table_is_paired_in_any_format(tmp_path, suffix, labels):
    table = pl.DataFrame(
        {"Image": PAIR[0][0], "caption": ["a dog", "a cat"], "label": labels, "pair": 9}
    )
    path = tmp_path / f"mine.{suffix}"
    writers = {"csv": table.write_csv, "jsonl": table.write_ndjson, "parquet": table.write_parquet}
    writers.get(suffix, lambda path: table.write_csv(path, separator="\t"))(path)
    foil = read_foil_sets([path])[0]["mine"]
    assert foil.select("photo", "caption", "foiled").rows() == PAIR
    assert foil["pair"].to_list() == [0, 0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.jpg,x,1,p\na.jpg,y,2,p", 'line 3: "2" is no label'),
        ("a.jpg,x,1,p\nb.jpg,y,1,p", "both true captions and foils"),
    ],
)
def test_a_wrong_label_or_pair_names_its_line(tmp_path, rows, cause):
    (tmp_path / "mine.csv").write_text("image,caption,label,pair\n" + rows)
    with pytest.raises(InputError, match=cause):
        read_foil_sets([tmp_path / "mine.csv"])


@pytest.mark.slow
def test_the_samples_sugarcrepe_and_valse(sample):
    sets, warnings, _ = read_foil_sets([sample / "sugarcrepe", sample / "valse"])
    pairs = {name: len(foil) // 2 for name, foil in sets.items()}
    assert (pairs.pop("foil-it"), pairs.pop("plurals"), sum(pairs.values())) == (100, 544, 4140)
    assert warnings == []
