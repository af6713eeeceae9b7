import pytest

from bench import UserError
from bench.utils.files import decode, read_bytes
from tests.helpers import write


def test_a_file_is_read_whole_up_to_the_limit_and_refused_past_it(tmp_path):
    assert read_bytes(write(tmp_path / "f", b"12345"), 5) == b"12345"
    with pytest.raises(UserError, match="limit"):
        read_bytes(tmp_path / "f", 4)


@pytest.mark.filterwarnings("ignore:.*not UTF-8")
@pytest.mark.parametrize("amount", ["{},50 €", "€{}", "£{}", "{} °C"])
@pytest.mark.parametrize("places", [("München", "Köln", "Gießen"), ("London", "Leeds", "York")])
def test_a_table_from_windows_keeps_its_signs_though_it_has_few_words(amount, places):
    text = "amount;place\n" + "".join(f"{amount.format(37 * n)};{places[n % 3]}\n" for n in range(200))
    assert decode(text.encode("cp1252"), "t.csv") == text
