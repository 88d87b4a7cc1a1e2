import pytest

from lfan import LfanError
from lfan.io.owned import OwnedFile


@pytest.fixture
def file(tmp_path):
    return OwnedFile(tmp_path / "table.csv", "first")


def test_a_file_is_replaced_while_it_is_as_it_was_written(file):
    file.write("one")
    OwnedFile(file.path, "second").write("two")
    assert (file.path.read_text(), file.recorded_origin()) == ("two", "second")


@pytest.mark.parametrize(("earlier", "users"), [(None, "mine"), ("one", "corrected"), ("one", "")])
def test_a_file_that_someone_wrote_or_changed_is_kept(file, earlier, users):
    if earlier:
        file.write(earlier)
    file.path.write_text(users)
    with pytest.raises(LfanError, match=r"table\.csv was not written by lfan"):
        file.write("two")
    assert file.path.read_text() == users


@pytest.mark.parametrize("held", ["", "one"])
def test_nothing_is_lost_over_an_empty_or_an_equal_file(file, held):
    file.path.write_text(held)
    file.write("one")
    assert file.recorded_origin() == "first"
