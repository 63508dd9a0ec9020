"""What the compose files say, as Compose reads them."""

import subprocess

import pytest

from penchant.settings import Settings
from tests.containers.images import program
from tests.containers.stack import SCALE, make_project, resolve

FILES = pytest.mark.parametrize("files", ["", SCALE], ids=["plain", "scale"])


@FILES
def test_every_service_is_confined_and_watched(tmp_path, files):
    for name, service in resolve(make_project(tmp_path, files)).items():
        assert service["read_only"], name
        assert (service["cap_drop"], service["security_opt"]) == (["ALL"], ["no-new-privileges:true"]), name
        assert service["restart"] == "unless-stopped", name
        # Penchant's image has a user and a health check of its own.
        assert "build" in service or (service["user"] != "root" and service["healthcheck"]["test"]), name


@FILES
@pytest.mark.parametrize(
    ("line", "published"), [("", ("127.0.0.1", "8000")), ("API_ADDRESS=0.0.0.0:80", ("0.0.0.0", "80"))]
)
def test_one_port_is_published_on_loopback_unless_set(tmp_path, files, line, published):
    services = resolve(make_project(tmp_path, files, line)).values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert [(port["host_ip"], port["published"]) for port in ports] == [published]


@pytest.mark.parametrize("secret", ["PENCHANT_API_KEY", "POSTGRES_PASSWORD", "S3_SECRET_KEY"])
def test_no_secret_has_a_default(tmp_path, secret):
    file = make_project(tmp_path, SCALE) / ".env"
    file.write_text(file.read_text().replace(f"{secret}=", "# "))
    done = subprocess.run(
        [program("docker-compose"), "config"], cwd=tmp_path, env={}, capture_output=True, text=True
    )
    assert done.returncode
    assert secret in done.stderr
    assert "make up" in done.stderr


def test_settings_in_the_env_file_reach_the_api_and_the_trainer(tmp_path):
    wiring = {"data_dir", "database_url", "snapshot_url", "dask_scheduler", "api_key"}
    chosen = {f"PENCHANT_{name.upper()}": name for name in Settings.model_fields.keys() - wiring}
    services = resolve(make_project(tmp_path, *map("=".join, chosen.items())))
    for name in ("api", "trainer"):
        assert not chosen.items() - services[name]["environment"].items(), "Add these to docker-compose.yml."


@FILES
def test_the_trainer_does_not_wait_for_an_api_that_may_be_waiting_for_it(tmp_path, files):
    assert "api" not in resolve(make_project(tmp_path, files))["trainer"]["depends_on"]


def test_replicas_share_no_volume_and_dask_gets_no_secret(tmp_path):
    services = resolve(make_project(tmp_path, SCALE))
    assert not any(services[name].get("volumes") for name in ("api", "trainer", "worker"))
    assert not any(services[name].get("environment") for name in ("scheduler", "worker"))
    assert {name for name, one in services.items() if "dask" in one["networks"]} == {
        "scheduler",
        "worker",
        "trainer",
    }
