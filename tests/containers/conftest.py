import ctypes
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.containers.images import built, make_base, program, show
from tests.support.repository import ROOT

CLONE_NEWNET = 0x40000000


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Penchant's image and the stand-in for the others. Once they are built, this process has no network."""
    assert os.geteuid() == 0, "debootstrap and the containers' users need root."
    make_base(tmp_path_factory.mktemp("base"))
    scratch = tmp_path_factory.mktemp("build")
    context = shutil.copytree(Path(__file__).with_name("stand-ins"), scratch / "stand-ins")
    for name in ("caddy", "weed"):
        shutil.copy(program(name), context)
    with built("penchant", ROOT, scratch) as penchant, built("stand-ins", context, scratch) as stand_ins:
        enter_private_network()
        yield SimpleNamespace(penchant=penchant, stand_ins=stand_ins)


@pytest.fixture
def api(stack):
    with stack.client() as client:
        yield client


def enter_private_network():
    """Move to a network of loopback alone, where every port is free and nothing outside can connect."""
    assert ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    show(program("ip"), "link", "set", "lo", "up")
