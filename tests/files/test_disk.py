import os
import stat

import pytest

from rgcv_framework import InputError
from rgcv_framework.files.disk import check_targets, write_whole


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_recognised_through_a_link(tmp_path, link):
    source, target = tmp_path / "a.png", tmp_path / "b.png"
    source.write_bytes(b"data")
    getattr(target, link)(source)
    with pytest.raises(InputError, match="overwrite the input"):
        check_targets([source], [target])


def test_two_results_may_not_share_a_name(tmp_path):
    with pytest.raises(InputError, match="two results"):
        check_targets([], [tmp_path / "a.png", tmp_path / "sub" / ".." / "a.png"])


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").write_bytes(b"")
    write_whole(tmp_path / "new" / "out", b"data")
    assert (tmp_path / "new" / "out").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (tmp_path / "out").touch(mode=0o600)
    write_whole(tmp_path / "out", b"data")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        write_whole(tmp_path / "out", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
