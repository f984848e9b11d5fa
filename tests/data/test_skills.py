"""Published sets are mapped to the skills that they test."""

import pytest

from hubspoke.data.sets import skills
from hubspoke.data.sets.catalogue import FORMATS


@pytest.mark.parametrize(
    ("title", "names", "skill"),
    [
        ("SugarCrepe", ["swap_att", "replace_obj"], "binding"),
        ("SugarCrepe++", ["train", "replace_attribute"], "attribute"),
        ("SugarCrepe", ["mine"], None),
        ("VALSE", ["counting-small-quant"], "count"),
        ("ARO", ["test", "data", "ARO-Visual-Attribution"], "binding"),
        ("SVO-Probes", ["svo_probes/verb"], "action"),
        (None, ["swap_att"], None),
    ],
)
def test_a_set_is_known_by_its_name_or_else_by_its_folder(title, names, skill):
    assert skills.tested_by(title, names).skill == skill


def test_every_format_says_what_it_tests():
    for layout in FORMATS:
        assert skills.tested_by(layout.title, ["object"]).tests.endswith(".")
