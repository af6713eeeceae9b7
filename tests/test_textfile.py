import pytest

from bench import UserError
from bench.textfile import read_bytes
from tests.helpers import write


def test_a_file_is_read_whole_up_to_the_limit_and_refused_past_it(tmp_path):
    assert read_bytes(write(tmp_path / "f", b"12345"), 5) == b"12345"
    with pytest.raises(UserError, match="limit"):
        read_bytes(tmp_path / "f", 4)
