"""One picture gives one set of pixels, however it comes and whatever else is going on."""

import io
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter

from hubspoke.data.images import decoding
from hubspoke.data.images.decoding import Embedded, inspect_photo, open_photo, to_rgb
from hubspoke.data.images.photo import (
    MIRRORED,
    Crop,
    Masked,
    PhotoBytes,
    PhotoFile,
    Pixels,
    VideoFrame,
    View,
    edges_in,
    size_of,
)
from hubspoke.errors import InputError
from hubspoke.files import file_digest

# What a camera stores for an upright picture, by the EXIF standard's table of rows and columns.
AS_STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: a.swapaxes(0, 1)[::-1],
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: a.swapaxes(0, 1)[:, ::-1],
}
FORMATS = {
    "jpeg": ("JPEG", {"quality": 100, "subsampling": 0}, 4),
    "tiff": ("TIFF", {}, 0),
    "packed tiff": ("TIFF", {"compression": "tiff_lzw"}, 0),
    "png": ("PNG", {}, 0),
    "webp": ("WEBP", {"lossless": True}, 0),
    "avif": ("AVIF", {"quality": 100, "subsampling": "4:4:4", "speed": 10}, 4),
}
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned_by(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def as_file(path, content, **options):
    path.write_bytes(content)
    return PhotoFile(path, file_digest(path), **options)


def every_way(path, content, *, is_loaded=True):
    yield as_file(path, content)
    yield PhotoBytes(Embedded(content, "a cell"))
    with Image.open(path) as unread:
        yield Pixels(to_rgb(unread))
        yield Pixels(to_rgb(unread))
    if is_loaded:
        (loaded := Image.open(io.BytesIO(content))).load()
        yield Pixels(to_rgb(loaded))
        yield Pixels(to_rgb(loaded.copy()))


def png(values, colour_type, **chunks):
    """A PNG of 16 bits, which Pillow writes only in grey."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    head = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, colour_type, 0, 0, 0)
    parts = {"IHDR": head, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    named = (name.encode() + body for name, body in parts.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part))
        for part in named
    )


def tiff(body, *, bits, samples=1, photometric=1, is_packed=False):
    """A TIFF of the size of `RAMP`."""
    body = zlib.compress(body) if is_packed else body
    tags = {256: 32, 257: 8, 258: bits, 259: 8 if is_packed else 1, 262: photometric}
    tags |= {273: 8, 277: samples, 278: 8, 279: len(body)}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    head = b"II*\0" + struct.pack("<I", 8 + len(body))
    return head + body + struct.pack("<H", len(tags)) + entries + bytes(4)


def widened(values, bits):
    return np.rint(values * ((2**bits - 1) / 255)).astype(np.uint16)


def assert_shows(photo, expected, tolerance=0):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    image = photo.open()
    assert (image.mode, image.size, image.info) == ("RGB", expected.shape[1::-1], {})
    assert not image.getexif()
    assert size_of(photo) == image.size
    assert np.abs(np.asarray(image, int) - expected).max() <= tolerance


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("bands", [(), (3,)])
def test_a_turned_picture_has_the_same_pixels_however_it_comes(tmp_path, name, bands):
    kind, options, tolerance = FORMATS[name]
    for orientation, store in AS_STORED.items():
        blocks = np.random.default_rng(orientation).integers(0, 256, (2, 3, *bands), np.uint8)
        picture = blocks.repeat(8, axis=0).repeat(8, axis=1)
        stored = np.ascontiguousarray(store(picture))
        content = saved(Image.fromarray(stored), kind, exif=turned_by(orientation), **options)
        for photo in every_way(tmp_path / "a", content):
            assert_shows(photo, picture, tolerance)
            assert_shows(View(photo, "3,5,22,11"), picture[5:11, 3:22], tolerance)
            assert_shows(View(photo, MIRRORED), picture[:, ::-1], tolerance)
            assert_shows(Crop(photo, (0.25, 0.5, 1, 0.75)), picture[8:12, 6:], tolerance)
        assert_shows(as_file(tmp_path / "a", content, upright=False), stored, tolerance)
        found = inspect_photo(tmp_path / "a")
        assert (found.size, found.turned_aspect) == ((24, 16), 2 / 3 if orientation > 4 else None)


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
def test_a_box_that_was_drawn_on_the_stored_pixels_is_turned_with_them(tmp_path, orientation):
    stored = np.zeros((20, 40), np.uint8)
    stored[2:6, 4:20] = 255
    content = saved(Image.fromarray(stored), "PNG", exif=turned_by(orientation))
    for photo in (as_file(tmp_path / "a", content), PhotoBytes(Embedded(content, "a cell"))):
        box = edges_in(photo, (0.1, 0.1, 0.5, 0.3), aspect=2)
        hidden = np.asarray(Masked(photo, (box,)).open())[..., 0]
        np.testing.assert_array_equal(hidden, np.asarray(photo.open())[..., 0] // 2)
        assert edges_in(photo, box, aspect=0.5) == box


def test_a_photo_with_a_damaged_exif_block_is_read_as_stored(tmp_path):
    content = saved(Image.fromarray(RAMP), "PNG", exif=b"Exif\0\0not a block at all")
    for photo in every_way(tmp_path / "a", content):
        assert_shows(photo, RAMP)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_deep_picture_looks_as_it_does_in_eight_bits(tmp_path, bits):
    grey = widened(RAMP, bits)
    for content in (
        png(grey, 0),
        *(saved(Image.fromarray(grey.astype(kind)), "TIFF") for kind in ("<u2", ">u2", "i4", "f4")),
        tiff((2**bits - 1 - grey).astype("<u2").tobytes(), bits=16, photometric=0),
    ):
        for photo in list(every_way(tmp_path / "a", content))[:5]:
            assert_shows(photo, RAMP)
    colour = np.dstack([RAMP, RAMP[::-1], RAMP[:, ::-1]])
    deep, opaque = widened(colour, bits), np.full_like(grey, 2**16 - 1)
    body = deep.astype("<u2").tobytes()
    for content, expected in (
        (png(deep, 2), colour),
        (png(np.dstack([deep, opaque]), 6), colour),
        (png(np.dstack([grey, opaque]), 4), RAMP),
        (tiff(body, bits=16, samples=3, photometric=2), colour),
        (tiff(body, bits=16, samples=3, photometric=2, is_packed=True), colour),
    ):
        for photo in every_way(tmp_path / "a", content, is_loaded=False):
            assert_shows(photo, expected)
        assert inspect_photo(tmp_path / "a").has_unstated_depth


def test_a_dark_picture_stays_dark_if_its_file_shows_its_depth(tmp_path):
    dark = RAMP // 8
    first, second = widened(dark, 12).reshape(-1, 2).T.astype(int)
    packed = np.stack([first >> 4, first << 4 | second >> 8, second], axis=1).astype(np.uint8)
    for content in (
        png(widened(dark, 12), 0, sBIT=b"\x0c"),
        png(widened(dark, 12) << 4, 0, sBIT=b"\x0c"),
        png(widened(dark, 16), 0),
        tiff(packed.tobytes(), bits=12),
    ):
        for photo in every_way(tmp_path / "a", content, is_loaded=False):
            assert_shows(photo, dark)
    assert not inspect_photo(tmp_path / "a").has_unstated_depth


@pytest.mark.parametrize(
    "values",
    [
        (RAMP / 255).astype("f4"),
        (RAMP / 100).astype("f4"),
        RAMP.astype("i4") * 10 - 1000,
        RAMP.astype("i4") * 10**6,
        np.where(RAMP == 0, np.nan, RAMP / 255).astype("f4"),
    ],
)
def test_values_with_no_fixed_range_are_visible(values):
    assert_shows(Pixels(to_rgb(Image.fromarray(values))), RAMP)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "RGBa", "La"])
@pytest.mark.parametrize(("ink", "expected"), [(0, 255 - RAMP), (255, RAMP)])
def test_a_drawing_on_nothing_is_visible_in_black_or_white(mode, ink, expected):
    drawing = Image.fromarray(np.dstack([np.full_like(RAMP, ink), RAMP]))
    drawing = drawing.convert(mode.upper()).convert(mode)
    assert_shows(Pixels(to_rgb(drawing)), expected)


@pytest.mark.parametrize("kind", ["photo", "frame"])
def test_no_pixels_come_from_a_file_that_has_changed(tmp_path, kind):
    def write(value):
        pixels = np.full((4, 4, 3), value, np.uint8)
        np.save(path, pixels) if kind == "frame" else Image.fromarray(pixels).save(path, "BMP")

    path = tmp_path / "a.npy"
    write(10)
    whole = (VideoFrame if kind == "frame" else PhotoFile)(path, file_digest(path))
    box = 0, 0, 0.5, 0.5
    views = View(whole, MIRRORED), View(whole, "0,0,2,2"), Crop(whole, box), Masked(whole, (box,))
    write(20)
    for photo in (whole, *views):
        with pytest.raises(InputError, match=r"a\.npy changed during the run"):
            photo.open()
    with pytest.raises(InputError, match="changed during the run"):
        inspect_photo(path, whole.digest)
    path.unlink()
    with pytest.raises(InputError, match="moved or deleted during the run"):
        whole.open()
    write(10)
    assert whole.open().getpixel((0, 0)) == (10, 10, 10)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_an_image_in_memory_is_kept_from_its_caller_and_from_models(mode):
    image = Image.fromarray(RAMP).convert(mode)
    image.info["note"] = "the caller's"
    photo = Pixels(to_rgb(image))
    for changed in (image, photo.open()):
        changed.paste(0, (0, 0, 9, 8))
    assert_shows(photo, RAMP)
    assert image.info == {"note": "the caller's"}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF"])
def test_pillows_limit_neither_stops_a_photo_nor_is_changed(tmp_path, monkeypatch, kind):
    photo = as_file(tmp_path / "a", saved(Image.fromarray(RAMP), kind))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    box = 0, 0, 1, 0.5
    views = [photo, View(photo, "0,0,30,8"), Crop(photo, box), Masked(photo, (box,), True)]
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
        widths = list(pool.map(lambda view: view.open().width, views * 20))
        assert inspect_photo(photo.path).size == (32, 8)
    assert widths == [32, 30, 32, 32] * 20
    assert Image.MAX_IMAGE_PIXELS == 10


def test_a_photo_past_the_limit_is_refused_by_its_header(tmp_path):
    def header(width, height):
        return b"BM" + struct.pack("<IIIIiiHH", 0, 0, 54, 40, width, height, 1, 24) + bytes(24)

    assert decoding.photo_shape(Embedded(header(16_320, 12_240), "")).size == (16_320, 12_240)
    with pytest.raises(InputError, match=r"20,000 by 16,000 pixels.* 300 million"):
        open_photo(Embedded(header(20_000, 16_000), "a cell"))


@pytest.mark.parametrize(("width", "tolerance"), [(600, 0), (2500, 3)])
def test_a_blurred_box_is_that_of_the_whole_photo_blurred(width, tolerance):
    blocks = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    image = Image.fromarray(blocks).resize((width, 400))
    expected = np.array(image)
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(width / 4)))
    expected[100:, width // 2 :] = blurred[100:, width // 2 :]
    assert_shows(Masked(Pixels(image), ((0.5, 0.25, 1, 1),), is_blurred=True), expected, tolerance)
