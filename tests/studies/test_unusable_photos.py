import numpy as np
import pytest
from PIL import ExifTags, Image

import hubspoke
from hubspoke.cli.main import main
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
