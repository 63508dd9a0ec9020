"""The image alone, as `docker run --read-only --tmpfs /tmp` starts it: SQLite, and a trainer of its own."""

import secrets

from deploy.proof.stack import Stack
from tests.support.scenario import run_scenario
from tests.support.servers import wait_for


def alone(images, folder, *command):
    service = {
        "build": {},
        "command": list(command),
        "environment": {"PENCHANT_API_KEY": secrets.token_hex()},
        "networks": {},
        "ports": [{"target": 8000}],
        "tmpfs": ["/tmp"],
    }
    return Stack({"api": service}, images, folder)


def kernels(container):
    """Return the time of each compiled kernel's file, by its name."""
    cache = container.mounts["/var/cache/penchant"]
    return {file.name: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}


def restart(container):
    assert container.stop() == 0
    container.start()
    wait_for(container.is_healthy)


def test_it_serves_and_trains_without_root_and_compiles_nothing(images, tmp_path):
    with alone(images, tmp_path) as stack, stack.client() as api:
        (container,) = stack["api"]
        assert container.run("id", "-u").stdout == "10001\n"
        assert "Read-only file system" in container.run("touch", "/var/tmp/file").stderr
        # The health check heeds the answer's status.
        assert "401" in container.run("probe", "127.0.0.1:8000", "/popular").stderr
        run_scenario(api)
        assert container.stop() == 0
    shipped = {file.name for file in (images.penchant.root / "opt/kernels").rglob("*.nbc")}
    assert shipped
    assert kernels(container).keys() == shipped, "trainer.warm_up misses these kernels."


def test_another_processor_compiles_once_and_another_build_starts_afresh(images, tmp_path):
    with alone(images, tmp_path, "penchant", "serve", "--host=0.0.0.0", "--no-trainer") as stack:
        (container,) = stack["api"]
        shipped = kernels(container)
        container.env["NUMBA_CPU_NAME"] = "generic"
        restart(container)
        compiled = kernels(container)
        assert compiled.keys() > shipped.keys()
        restart(container)
        assert kernels(container) == compiled

        del container.env["NUMBA_CPU_NAME"]
        container.run("sh", "-c", "echo older > $NUMBA_CACHE_DIR/build").check_returncode()
        restart(container)
        assert kernels(container).keys() == shipped.keys()
