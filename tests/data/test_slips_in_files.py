"""Ordinary slips in a user's files end in the right result, or name their cause."""

import gzip
import json
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import hubspoke
from hubspoke.data.coco import read_coco
from hubspoke.data.images.decoding import open_photo
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.sets.load import load_sets

import planted


@pytest.fixture
def _table(tmp_path):
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 9))


@pytest.mark.parametrize(("foil", "said"), [(np.nan, "is empty"), ("a \ud83d", "cut inside a")])
def test_a_cell_that_is_no_caption_is_refused_by_line(tmp_path, foil, said):
    rows = [{"image": "0.png", "caption": "a cat", "foil": text} for text in ("a dog", foil)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(hubspoke.InputError, match=f"line 2: foil .*{said}"):
        load_sets(tmp_path / "a.jsonl")


@pytest.mark.usefixtures("_table")
def test_a_workbook_and_a_compressed_file_are_called_that(tmp_path):
    packed = gzip.compress((tmp_path / "foils.csv").read_bytes())
    for name, said in (("b.xlsx", "is a workbook"), ("b.gz", "is compressed")):
        (tmp_path / name).write_bytes(packed)
        with pytest.raises(hubspoke.InputError, match=said):
            load_sets(tmp_path / name)
    assert any("b.xlsx is a workbook" in warning for warning in load_sets(tmp_path).warnings)


@pytest.mark.usefixtures("_table")
def test_links_that_loop_end_the_walk(tmp_path):
    (tmp_path / "photos/up").symlink_to("..")
    (tmp_path / "here").symlink_to(".")
    assert len(list(PhotoFolders([tmp_path]))) == 9


def test_an_image_id_that_is_given_to_two_photos_is_refused(tmp_path):
    images = [{"id": 1, "file_name": name, "width": 9, "height": 9} for name in ("a.png", "b.png")]
    path = tmp_path / "coco.json"
    path.write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    for files in (([path], []), ([], [path])):
        with pytest.raises(hubspoke.InputError, match=r"id 1 is given to both a\.png and b\.png"):
            read_coco(*files)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_pillow_turns_it(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3) * 3).save(path, exif=exif)
    with Image.open(path) as stored:
        np.testing.assert_array_equal(open_photo(path), ImageOps.exif_transpose(stored))


def test_a_mistyped_exif_tag_does_not_keep_a_photo_from_being_turned(tmp_path):
    turned, resolution_as_text = (274, 3, 1, b"\x06\0\0\0"), (282, 2, 3, b"72\0\0")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (turned, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4)
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert open_photo(tmp_path / "a.jpg").size == (20, 40)
