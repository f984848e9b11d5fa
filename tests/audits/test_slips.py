"""Ordinary slips in a user's object or files end in the right result, or name their cause."""

import gzip
import json
import struct

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import hubspoke
from hubspoke.data.coco import read_coco
from hubspoke.data.images.decoding import open_photo
from hubspoke.data.images.folders import PhotoFolders

import planted


@pytest.fixture
def audit(tmp_path):
    rows = planted.animal_rows(tmp_path, 9)
    planted.write_study(tmp_path, rows)

    def run(model=None, foils=rows):
        model = {"m": model or planted.Constant()}
        return hubspoke.audit(model, foils=foils, images=tmp_path, out=tmp_path / "run")

    return run


def scorer(score=lambda self, images, texts: [len(text) for text in texts], **attributes):
    model = type("Mine", (), {"score": score})()
    vars(model).update(attributes)
    return model


def with_dropout(self, images, texts):
    return self.inner(torch.ones(len(texts), 50)).sum(dim=1)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (planted.Constant, "Pass an instance"),
        (scorer(threshold=float("nan")), "one finite number"),
        (scorer(threshold=len), "one finite number"),
        (scorer(lambda self, images, texts: ["yes"] * len(texts)), "no array of numbers"),
        (scorer(lambda self, images, texts: {"logits": torch.ones(2)}), "gave a dict"),
        (scorer(with_dropout, inner=torch.nn.Dropout()), "Dropout in training mode"),
    ],
)
def test_a_slip_in_an_object_is_named(audit, model, said):
    with pytest.raises(hubspoke.InputError, match=said):
        audit(model)


def test_a_reused_buffer_and_a_threshold_in_a_tensor_give_the_plain_result(audit):
    def in_a_buffer(self, images, texts):
        self.buffer[: len(texts)] = [len(text) for text in texts]
        return self.buffer[: len(texts)]

    expected = planted.logits(audit(scorer(threshold=12.0)).folder)
    attributes = {"buffer": np.zeros(99), "inner": torch.nn.Dropout()}
    found = audit(scorer(in_a_buffer, threshold=torch.tensor(12.0), **attributes))
    np.testing.assert_array_equal(planted.logits(found.folder), expected)


def test_an_unused_score_method_is_pointed_out(audit):
    def encode(inputs):
        return np.ones((len(inputs), 2))

    run = audit(scorer(encode_images=encode, encode_texts=encode))
    assert any("score() was not called" in warning for warning in run.warnings)


@pytest.mark.parametrize(("foil", "said"), [(np.nan, "is empty"), ("a \ud83d", "cut inside a")])
def test_a_cell_that_is_no_caption_is_refused_by_line(audit, tmp_path, foil, said):
    rows = [{"image": "0.png", "caption": "a cat", "foil": own} for own in ("a dog", foil)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(hubspoke.InputError, match=f"line 2: foil .*{said}"):
        audit(foils=tmp_path / "a.jsonl")


def test_a_workbook_and_a_compressed_file_are_called_that(audit, tmp_path):
    packed = gzip.compress((tmp_path / "foils.csv").read_bytes())
    for name, said in (("b.xlsx", "is a workbook"), ("b.gz", "is compressed")):
        (tmp_path / name).write_bytes(packed)
        with pytest.raises(hubspoke.InputError, match=said):
            audit(foils=tmp_path / name)
    assert any("b.xlsx is a workbook" in warning for warning in audit(foils=tmp_path).warnings)


def test_links_that_loop_end_the_walk(audit, tmp_path):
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
