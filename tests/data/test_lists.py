import pytest

from hubspoke.data.lists import read_lines
from hubspoke.errors import InputError


def test_blank_lines_may_end_a_list_of_texts_but_not_shift_its_rows(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_bytes("\ufeffa dog\r\nun café\r\n  \r\n".encode())
    assert read_lines(path) == ["a dog", "un café"]
    path.write_text("a dog\n\na cat\n")
    with pytest.raises(InputError, match="line 2 is empty"):
        read_lines(path)
