import unicodedata

import numpy as np
import pytest
from PIL import ExifTags, Image

from hubspoke.data.images.decoding import inspect_photo, open_photo
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.names import photo_key
from hubspoke.data.images.photo import open_all
from hubspoke.errors import InputError

import planted

RED, WHITE = (255, 0, 0), (255, 255, 255)


def palette():
    image = Image.new("P", (3, 2), 1)
    image.putpalette([0, 0, 0, *RED])
    return image


@pytest.mark.parametrize(
    ("image", "kind", "options", "colour"),
    [
        (Image.new("L", (3, 2), 90), "JPEG", {}, (90, 90, 90)),
        (Image.new("1", (3, 2), 1), "PNG", {}, WHITE),
        (Image.new("CMYK", (3, 2), (0, 255, 255, 0)), "JPEG", {"quality": 100}, RED),
        (palette(), "PNG", {}, RED),
        (palette(), "GIF", {"transparency": 1, "optimize": False}, WHITE),
        (Image.new("RGBA", (3, 2), (0, 0, 0, 0)), "PNG", {}, WHITE),
        (Image.new("LA", (3, 2), (0, 128)), "PNG", {}, (127, 127, 127)),
        (Image.fromarray(np.full((2, 3), 100 * 257, np.uint16)), "PNG", {}, (100, 100, 100)),
        (Image.new("RGB", (1, 1), RED), "PNG", {}, RED),
        (Image.new("RGB", (3, 2), RED), "WEBP", {"lossless": True}, RED),
    ],
)
def test_a_photo_of_any_mode_named_jpg_has_the_colour_that_a_person_sees(
    tmp_path, image, kind, options, colour
):
    image.save(tmp_path / "a.jpg", kind, **options)
    assert inspect_photo(tmp_path / "a.jpg").problem is None
    whole, corner = open_all(
        [planted.photo(tmp_path / "a.jpg", e) for e in (None, (0.99, 0.99, 1, 1))]
    )
    assert (whole.mode, whole.size, corner.size) == ("RGB", image.size, (1, 1))
    assert corner.getpixel((0, 0)) == colour


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    stored, exif = Image.new("RGB", (4, 2), WHITE), Image.Exif()
    stored.putpixel((0, 0), RED)
    exif[ExifTags.Base.Orientation] = 6
    stored.save(tmp_path / "a.png", exif=exif)
    upright = open_photo(tmp_path / "a.png")
    assert (upright.size, upright.getpixel((1, 0))) == ((2, 4), RED)
    assert open_photo(tmp_path / "a.png", upright=False).getpixel((0, 0)) == RED


def test_a_photo_that_cannot_be_used_is_named_with_the_cause(tmp_path):
    path = tmp_path / "a.jpg"
    Image.effect_noise((200, 200), 50).save(path)
    path.write_bytes(path.read_bytes()[:-2000])
    assert "truncated" in inspect_photo(path).problem
    with pytest.raises(InputError, match=r"a\.jpg.*truncated"):
        open_photo(path)


@pytest.mark.parametrize(("stored", "named"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_spaces_accents_and_the_extensions_case_do_not_hide_a_photo(tmp_path, stored, named):
    path = tmp_path / unicodedata.normalize(stored, "mon café 1.JPG")
    path.touch()
    key = photo_key(unicodedata.normalize(named, "mon café 1.jpg"))
    assert PhotoFolders([tmp_path]).find([key]) == {key: path}


def test_a_photo_is_decoded_once_for_all_its_boxes(monkeypatch, tmp_path):
    opened = []

    def record(path, **_):
        opened.append(path.name)
        return Image.new("RGB", (8, 8))

    monkeypatch.setattr("hubspoke.data.images.photo.open_photo", record)
    edges = (0, 0, 1, 1), None, (0, 0, 0.5, 1)
    photos = [planted.photo(tmp_path / name, box) for name in "ab" for box in edges]
    assert [image.width for image in open_all(photos)] == [8, 8, 4] * 2
    assert opened == ["a", "b"]
