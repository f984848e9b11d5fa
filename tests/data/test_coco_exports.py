"""COCO files in the forms that annotation tools give them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubspoke.data.coco import read_coco
from hubspoke.data.records import clipped_box
from hubspoke.data.splits import cluster
from hubspoke.errors import InputError

import official


def read(tmp_path, name, categories, *annotations):
    content = {
        "images": [{"id": 0, "file_name": name, "width": 200, "height": 100}],
        "categories": categories,
        "annotations": [{"id": i, "image_id": 0} | box for i, box in enumerate(annotations)],
    }
    return read_coco([official.write_json(tmp_path / "coco.json", content)], [])


def boxes(coco):
    return [(b.photo, b.category, *b.edges) for scene in coco.scenes.values() for b in scene.boxes]


def test_roboflow_lists_the_project_as_a_category_and_copies_photos(tmp_path):
    categories = [
        {"id": 0, "name": "Cat", "supercategory": "none"},
        {"id": 1, "name": "cat", "supercategory": "Cat"},
        {"id": 2, "name": "guinea_pig", "supercategory": "Cat"},
    ]
    names = "a_jpg.rf.01af.jpg", "a_jpg.rf.9c2e.jpg", "b_jpg.rf.01af.jpg"
    coco = read(tmp_path, names[0], categories, {"category_id": 2, "bbox": [0, 50, "100.0", 50]})
    assert boxes(coco) == [(names[0], "guinea pig", 0, 0.5, 0.5, 1)]
    assert coco.supercategories == {"cat": "cat", "guinea pig": "cat"}
    first, copy, other = cluster({name: f"bytes of {name}" for name in names}).values()
    assert first == copy != other


def test_cvat_gives_a_turned_box_as_it_was_before_its_turn(tmp_path):
    turned = {"category_id": 1, "bbox": [60, 40, 80, 20], "attributes": {"rotation": 90.0}}
    coco = read(tmp_path, "a.png", [{"id": 1, "name": "pen", "supercategory": ""}], turned)
    assert boxes(coco)[0][2:] == pytest.approx((0.45, 0.1, 0.55, 0.9))


@pytest.mark.parametrize(
    "name", ["../../label-studio/data/media/upload/3/0a1b2c3d-a.png", "0a1b2c3d-a.png"]
)
def test_label_studio_names_a_photo_by_its_place_in_its_own_storage(tmp_path, name):
    box = {"category_id": 0, "bbox": [0.0, 0.0, 100.0, 100.0], "ignore": 0, "segmentation": []}
    coco = read(tmp_path, name, [{"id": 0, "name": "Pen"}], box)
    assert boxes(coco) == [("0a1b2c3d-a.png", "pen", 0, 0, 0.5, 1)]


@pytest.mark.parametrize(("crowd", "count"), [("0", 1), (False, 1), (None, 1), ("1", 0), (1.0, 0)])
def test_a_crowd_is_told_however_its_flag_is_written(tmp_path, crowd, count):
    box = {"category_id": 0, "bbox": [0, 0, 10, 10], "iscrowd": crowd}
    assert len(boxes(read(tmp_path, "a.png", [{"id": 0, "name": "pen"}], box))) == count


def test_a_box_wholly_outside_is_no_candidate_and_one_that_is_no_number_is_named(tmp_path):
    categories = [{"id": 0, "name": "pen"}]
    coco = read(tmp_path, "a.png", categories, {"category_id": 0, "bbox": [300, 0, 10, 10]})
    assert (boxes(coco), coco.scenes["a.png"].categories) == ([], {"pen"})
    with pytest.raises(InputError, match=r"coco\.json.*a\.png.*nan"):
        read(tmp_path, "a.png", categories, {"category_id": 0, "bbox": [0, 0, float("nan"), 1]})


@given(st.lists(st.integers(-12, 12), min_size=4, max_size=4))
def test_a_clipped_box_holds_exactly_the_pixels_that_are_in_the_photo(bbox):
    x, y, width, height = bbox
    inside = sum(x <= i < x + width and y <= j < y + height for i in range(8) for j in range(4))
    box = clipped_box("a", bbox, (8, 4), "pen")
    assert (box.area * 32 if box else 0) == inside
