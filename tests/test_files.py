import errno
import stat

import pytest

from stegvox.core.errors import StegvoxError
from stegvox.core.files import atomic_folder, atomic_output, find_files, write_bytes


def test_an_existing_file_is_replaced_only_by_force(tmp_path):
    path = tmp_path / "out"
    write_bytes(path, b"old", force=False)
    with pytest.raises(StegvoxError, match="--force"):
        write_bytes(path, b"new", force=False)
    assert path.read_bytes() == b"old"
    write_bytes(path, b"new", force=True)
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    ("fault", "reported"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), StegvoxError)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, reported):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(reported), atomic_output(path, force=True) as partial:
        partial.write_bytes(b"half")
        raise fault
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("out", b"old")]


def test_a_private_file_is_its_owners_alone(tmp_path):
    write_bytes(tmp_path / "key", b"secret", force=False, private=True)
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600


def test_forcing_a_folder_keeps_the_users_other_files(tmp_path):
    (tmp_path / "mine").write_text("keep")
    (tmp_path / "made").write_text("old")
    with atomic_folder(tmp_path, force=True) as partial:
        (partial / "made").write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"mine": "keep", "made": "new"}


def test_finding_files_skips_hidden_ones_repeats_and_link_loops(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / ".DS_Store").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_files([tmp_path, tmp_path / "a"]) == [tmp_path / "a"]
