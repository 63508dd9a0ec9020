"""A snapshot's folder by itself, whose checksum may come from a file that anybody wrote."""

import hashlib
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


def write_manifest(folder, content):
    (folder / format.MANIFEST).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def test_a_folder_is_read_alone_and_its_arrays_are_still_checked(tmp_path):
    checksum = format.write(tmp_path, SNAPSHOT)
    snapshot = format.read(tmp_path, checksum)
    np.testing.assert_equal((snapshot.arrays, snapshot.facts), (SNAPSHOT.arrays, SNAPSHOT.facts))
    file = tmp_path / "users.factors.npy"
    overwrite(file, file.read_bytes()[:-1] + b"?")
    with pytest.raises(Damaged, match="does not match its checksum"):
        format.read(tmp_path, checksum)


@pytest.mark.parametrize(
    "manifest",
    [b"", b"[]", b'{"name": "an app"}', b'{"format": 1}', b'{"format": 1, "arrays": {"../other": ""}}'],
)
def test_a_file_that_is_no_manifest_is_refused(tmp_path, manifest):
    checksum = write_manifest(tmp_path, manifest)
    with pytest.raises(Damaged, match="not a snapshot's manifest"):
        format.read(tmp_path, checksum)


def test_a_later_format_is_refused_by_its_number(tmp_path):
    checksum = write_manifest(tmp_path, b'{"format": 99}')
    with pytest.raises(NewerFormat, match=r"format 99.*train again"):
        format.read(tmp_path, checksum)


def test_the_format_needs_no_database():
    code = "import sys, penchant.snapshots.format; print({'sqlalchemy', 'penchant.store'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
