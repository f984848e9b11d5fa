import numpy as np
import pytest
from PIL import ExifTags, Image

import hubspoke
from hubspoke.cli.main import main
from hubspoke.data.images import checking
from hubspoke.data.sets.load import load_sets
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

import official
import planted


@pytest.fixture
def study(tmp_path):
    official.write_paper_data(tmp_path)
    return official.write_study(tmp_path)


def photo(study, number):
    return study.parent / "train2014" / official.image(number)["file_name"]


def test_a_damaged_photo_is_named_before_any_is_encoded(study):
    photo(study, 5).write_bytes(photo(study, 5).read_bytes()[:-200])
    with pytest.raises(hubspoke.InputError, match=r"05\.jpg is not a readable.*--skip-missing"):
        prepare(read_study(study))


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_skipping_keeps_pairs_and_matched_sets_whole_and_the_report_counts(study, tmp_path):
    photo(study, 3).unlink()
    photo(study, 5).write_text("not a photo")
    flags = "--skip-missing", "--set=training.max_epochs=1", "--set=hubs.paper.width=8"
    assert main(["run", str(study), "--out", str(tmp_path / "run"), "--set=seeds=[0]", *flags]) == 0
    sizes = hubspoke.load(tmp_path / "run").results.filter(analysis="datasets", metric="items")
    items = dict(sizes.select("dataset", "value").group_by("dataset").sum().rows())
    assert items == {"vqa": 20, "referit": 20, "guesswhat": 20, "foil": 4 * 26}
    table = (tmp_path / "run/tables/left_out.md").read_text()
    assert "| foil | 2 | 8 |" in table
    assert "| guesswhat | 2 | 4 |" in table
    assert "2 missing or damaged photos" in (tmp_path / "run/report.html").read_text()


@pytest.mark.usefixtures("no_report")
def test_an_audit_skips_a_missing_photo_only_on_request(tmp_path):
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 5))
    (tmp_path / "photos/2.png").unlink()
    options = {"foils": tmp_path / "foils.csv", "images": tmp_path, "out": tmp_path / "run"}
    with pytest.raises(hubspoke.InputError, match=r'"2\.png" is not under'):
        hubspoke.audit(planted.Constant(), **options)
    results = hubspoke.audit(planted.Constant(), skip_missing=True, **options).results
    assert results.filter(analysis="left_out")["value"].to_list() == [1, 4]
    assert results.filter(analysis="datasets", metric="pairs")["value"].item() == 8


def test_boxes_are_cut_from_the_photo_in_the_shape_that_was_annotated(study):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for number, shape in ((1, (48, 64)), (2, (64, 48))):
        Image.fromarray(np.full(shape, number, np.uint8)).save(photo(study, number), exif=exif)
    data = prepare(read_study(study))
    assert [data.photos[f"{number:012d}.jpg"].upright for number in (1, 2)] == [False, True]
    assert any(warning.startswith('1 photos, such as "000000000001') for warning in data.warnings)


def prepared(rows, folder):
    return load_sets(rows, images=[folder])


def test_a_photo_or_a_crop_that_is_too_thin_is_left_out_with_its_reason(tmp_path):
    Image.new("RGB", (1, 10_000)).save(tmp_path / "tall.png")
    Image.new("RGB", (402, 2)).save(tmp_path / "wide.png")
    Image.new("RGB", (400, 2)).save(tmp_path / "fits.png")
    photos = "tall.png", (tmp_path / "wide.png").read_bytes(), Image.new("L", (1, 201)), "fits.png"
    rows = [{"image": photo, "caption": "a", "foil": "b"} for photo in photos]
    rows += [rows[-1] | {"left": 0, "top": 0, "width": side, "height": 1} for side in (200, 201)]
    sets = prepared(rows, tmp_path)
    assert sorted(photo.open().size for photo in sets.items.photos) == [(200, 1), (400, 2)]
    assert sets.items.judged[0].account.left_out == {
        "with a photo over 200 times as long as wide": 3,
        "with a crop over 200 times as long as wide": 1,
    }
    assert sum("over 200 times as long as wide" in warning for warning in sets.warnings) == 2
    with pytest.raises(hubspoke.InputError, match=r"Every photo.*tall\.png"):
        prepared(rows[:1], tmp_path)
    with pytest.raises(hubspoke.InputError, match=r"400 by 2, is 90000 by 90000"):
        prepared([rows[-1] | {"width": 90_000, "height": 90_000}], tmp_path)


def test_a_study_leaves_out_a_photo_that_is_too_thin_with_its_reason(study):
    Image.new("RGB", (5000, 4)).save(photo(study, 5))
    data = prepare(read_study(study))
    assert "000000000005.jpg" not in data.photos
    assert any("05.jpg" in warning and "as long as wide" in warning for warning in data.warnings)
    assert data.accounts["foil"].left_out == {"with a photo over 200 times as long as wide": 2}
    assert not data.left_out

    photo(study, 3).unlink()
    data = prepare(read_study(study, {"data.skip_missing": True}))
    assert data.accounts["foil"].left_out == {
        "with a photo over 200 times as long as wide": 2,
        "with a missing or damaged photo": 2,
    }
    assert {row.value for row in data.left_out if row.metric == "photos"} == {1}


def test_what_a_half_written_photo_looked_like_is_not_remembered(tmp_path, monkeypatch):
    Image.new("RGB", (4, 4)).save(path := tmp_path / "a.png")
    whole, digest = path.read_bytes(), checking.file_digest(path)
    with monkeypatch.context() as patch:
        patch.setattr(checking, "file_digest", lambda _: path.write_bytes(whole[:20]) and digest)
        with pytest.raises(hubspoke.InputError, match="changed during the run"):
            checking.decode_photos({"a": path}, {}, skip_missing=True)
    path.write_bytes(whole)
    assert checking.decode_photos({"a": path}, {}, skip_missing=False).digests == {"a": digest}
