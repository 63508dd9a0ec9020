import pytest

from penchant.ids import check_id


@pytest.mark.parametrize("value", ["", "x" * 257, "a\0", "a\n", "\x85", "\ud800", True, 7.0, None])
def test_what_is_not_an_id(value):
    with pytest.raises(ValueError, match="an id must"):
        check_id(value)


def test_ids_are_kept_as_they_are():
    assert [check_id(value) for value in (7, "007", " é ")] == ["7", "007", " é "]
