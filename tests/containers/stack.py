"""The services of a compose project, started in their order from what `docker-compose config` resolves."""

import json
import shutil
from graphlib import TopologicalSorter

from tests.containers.containers import Container
from tests.containers.images import output_of, program
from tests.support.client import Client
from tests.support.repository import ROOT
from tests.support.servers import wait_for

SCALE = "COMPOSE_FILE=docker-compose.yml:docker-compose.scale.yml"


def make_project(folder, *lines):
    """Copy the compose files to `folder`, and give them a .env of these lines, as `make up` completes it."""
    for name in ("docker-compose.yml", "docker-compose.scale.yml", "deploy/Caddyfile"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / ".env").write_text("\n".join(lines))
    output_of(ROOT / "deploy/write-secrets", cwd=folder)
    return folder


def resolve(project):
    # The shell's variables would take precedence over .env.
    text = output_of(program("docker-compose"), "config", "--format=json", cwd=project, env={})
    return json.loads(text.replace("$$", "$"))["services"]


def _replicas(service):
    return service.get("deploy", {}).get("replicas", 1)


class Stack:
    """`stack[name]` is the list of a service's containers. Leaving the `with` block kills them all."""

    def __init__(self, services, images, folder):
        self._services, self._started = services, []
        names = [name for name, service in services.items() for _ in range(_replicas(service))]
        addresses = {f"127.0.0.{number}": name for number, name in enumerate(names, start=10)}
        self._containers = {name: [] for name in services}
        for address, name in addresses.items():
            service, hostname = services[name], f"{name}-{len(self[name]) + 1}"
            near = {other for other in services if service["networks"].keys() & services[other]["networks"]}
            hosts = {at: other for at, other in addresses.items() if other in near}
            image = images.penchant if "build" in service else images.stand_ins
            self[name].append(Container(service, image, address, hosts, folder / hostname))

    def __getitem__(self, name):
        return self._containers[name]

    def __enter__(self):
        needs = {name: service.get("depends_on", ()) for name, service in self._services.items()}
        try:
            for name in TopologicalSorter(needs).static_order():
                for container in self[name]:
                    container.start()
                    self._started.append(container)
                for container in self[name]:
                    wait_for(container.is_healthy)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for container in reversed(self._started):
            container.kill()
            print(f"--- {container.hostname}\n{container.output()}")

    def client(self, replica=None):
        """Return a client of the one published port, or of a replica behind it."""
        ((name, port),) = (
            (name, port) for name, one in self._services.items() for port in one.get("ports", ())
        )
        key = self._services["api"]["environment"]["PENCHANT_API_KEY"]
        return Client(f"http://{(replica or self[name][0]).address}:{port['target']}", key)
