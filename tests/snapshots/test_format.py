"""A snapshot's folder by itself, with no database to vouch for its manifest."""

import subprocess
import sys

import numpy as np
import pytest

from penchant.snapshots import format
from penchant.snapshots.format import Damaged, NewerFormat, Snapshot

SNAPSHOT = Snapshot({"users.factors": np.arange(12, dtype=np.float32).reshape(3, 4)}, {"revision": 7})


def overwrite(file, content):
    file.unlink()
    file.write_bytes(content)


def test_a_folder_is_read_alone_and_its_arrays_are_still_checked(tmp_path):
    format.write(tmp_path, SNAPSHOT)
    snapshot = format.read(tmp_path)
    np.testing.assert_equal((snapshot.arrays, snapshot.facts), (SNAPSHOT.arrays, SNAPSHOT.facts))
    file = tmp_path / "users.factors.npy"
    overwrite(file, file.read_bytes()[:-1] + b"?")
    with pytest.raises(Damaged, match="does not match its checksum"):
        format.read(tmp_path)


@pytest.mark.parametrize(
    "manifest",
    [b"", b"[]", b'{"name": "an app"}', b'{"format": 1}', b'{"format": 1, "arrays": {"../other": ""}}'],
)
def test_a_file_that_is_no_manifest_is_refused(tmp_path, manifest):
    (tmp_path / format.MANIFEST).write_bytes(manifest)
    with pytest.raises(Damaged, match="not a snapshot's manifest"):
        format.read(tmp_path)


def test_a_later_format_is_refused_by_its_number(tmp_path):
    (tmp_path / format.MANIFEST).write_bytes(b'{"format": 99}')
    with pytest.raises(NewerFormat, match=r"format 99.*train again"):
        format.read(tmp_path)


def test_the_format_needs_no_database():
    code = "import sys, penchant.snapshots.format; print({'sqlalchemy', 'penchant.store'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
