import pytest

from hubspoke.errors import InputError
from hubspoke.studies.settings import DataSettings
from hubspoke.studies.splitting import split_study

PHOTOS = {f"park/{number}.jpg": f"bytes {number}" for number in range(20)}


def split(tmp_path, *rows):
    (tmp_path / "split.csv").write_text("\n".join(["image,split", *rows]))
    data = DataSettings(images=[tmp_path], split=tmp_path / "split.csv")
    return split_study(data, PHOTOS, None, foil_photos=PHOTOS, task_photos=(), diagnostics=())


def test_a_table_of_splits_is_followed_and_its_stray_photos_are_counted(tmp_path):
    found = split(tmp_path, "park/3.jpg,test", "4.jpg,val", "yard/5.jpg,test")
    held_out = {photo: side for photo, side in found.side.items() if side == "test"}
    assert (held_out, found.side["park/4.jpg"]) == ({"park/3.jpg": "test"}, "validation")
    assert found.warnings == [
        '1 of the 3 photos in split.csv, such as "yard/5.jpg", are not in the study under that '
        "name."
    ]


@pytest.mark.parametrize("rows", [(), ("yard/3.jpg,test",)])
def test_a_table_of_splits_that_would_change_nothing_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match=r'names no photo of the study.*"park/0\.jpg"'):
        split(tmp_path, *rows)
