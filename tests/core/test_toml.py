import pytest

from landloom.core.errors import InputError
from landloom.core.toml import read_toml


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a = " + "[" * 40 + "]" * 40,
        "a = " + "{b = " * 2000 + "1" + "}" * 2000,
        ".".join("a" * 20_000) + " = 1",
        "[" + " . ".join(['"a b"'] * 20_000) + "]",
    ],
    ids=["lists", "fewer lists", "inline tables", "dotted key", "quoted heading"],
)
def test_deep_nesting_is_refused(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(InputError, match="deeper than the limit of 16"):
        read_toml(tmp_path / "deep.toml")


def test_dots_in_text_and_numbers_are_no_nesting(tmp_path):
    (tmp_path / "a.toml").write_text(f'a.b.c = {[0.5] * 99}\nnote = "{"One more. " * 99}"')
    assert read_toml(tmp_path / "a.toml")["a"]["b"]["c"] == [0.5] * 99


def test_a_number_of_too_many_digits_is_a_fault_in_the_file(tmp_path):
    (tmp_path / "a.toml").write_text("a = " + "9" * 5000)
    with pytest.raises(InputError, match="not valid TOML"):
        read_toml(tmp_path / "a.toml")
