"""The image alone, as `docker run --read-only --tmpfs /tmp` starts it: SQLite, and a trainer of its own."""

import secrets

import pytest

from tests.containers.stack import Stack
from tests.support.scenario import run_scenario
from tests.support.servers import wait_for


def alone(images, folder, *command, user=None):
    service = {
        "build": {},
        "command": list(command),
        "environment": {"PENCHANT_API_KEY": secrets.token_hex()},
        "networks": {},
        "ports": [{"target": 8000}],
        "tmpfs": ["/tmp"],
        "user": user,
    }
    return Stack({"api": service}, images, folder)


def kernels(container):
    """Return the time of each file that the container has compiled, by its name."""
    cache = container.mounts["/var/cache/penchant"]
    return {file.name: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}


def restart(container):
    assert container.stop() == 0
    container.start()
    wait_for(container.is_healthy)


@pytest.mark.parametrize(("user", "uid"), [(None, 10001), ("1000:1000", 1000)])
def test_it_serves_and_trains_without_root_and_compiles_nothing(images, tmp_path, user, uid):
    with alone(images, tmp_path, user=user) as stack, stack.client() as api:
        (container,) = stack["api"]
        assert container.run("id", "-u").stdout == f"{uid}\n"
        assert "Read-only file system" in container.run("touch", "/var/tmp/file").stderr
        # The health check heeds the answer's status.
        assert "401" in container.run("probe", "127.0.0.1:8000", "/popular").stderr
        run_scenario(api)
        assert container.stop() == 0
    assert any((images.penchant.root / "opt/penchant").rglob("*.nbc"))
    assert kernels(container) == {}, "penchant.trainer.warm_up misses these kernels."


def test_it_has_one_top_level_name(images):
    [record] = (images.penchant.root / "opt/penchant").rglob("penchant-*.dist-info/RECORD")
    names = {line.partition("/")[0] for line in record.read_text().splitlines()}
    # The command is outside the folder of packages.
    assert names == {"penchant", record.parent.name, ".."}


def test_another_processor_compiles_once_under_any_account(images, tmp_path):
    with alone(images, tmp_path, "penchant", "serve", "--host=0.0.0.0", "--no-trainer", user="1000") as stack:
        (container,) = stack["api"]
        container.env["NUMBA_CPU_NAME"] = "generic"
        restart(container)
        compiled = kernels(container)
        assert compiled
        restart(container)
        assert kernels(container) == compiled
