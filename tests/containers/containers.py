"""A container without an engine: bubblewrap gives an image's command namespaces and a read-only root.

All containers share one loopback interface. Each has an address of its own there, which replaces
0.0.0.0 and 127.0.0.1 in its command, its health check and the files that are mounted into it.
"""

import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.containers.images import program
from tests.support.servers import PATIENCE, wait_for

# Docker waits this long after SIGTERM, and then kills.
STOP_SECONDS = 10


class Container:
    """`service` is a service as `docker-compose config` resolves it; `hosts` has names by address."""

    def __init__(self, service, image, address, hosts, folder):
        self.address, self.hostname, self.folder = address, folder.name, folder
        self._service, self._image = service, image
        folder.mkdir()
        self._uid, self._gid, home = self._account(service.get("user") or image.config["User"])
        self.env = {"HOME": home, "HOSTNAME": self.hostname}
        self.env |= dict(line.split("=", 1) for line in image.config["Env"])
        self.env |= {
            name: value for name, value in service.get("environment", {}).items() if value is not None
        }
        names = [f"{address} {self.hostname} localhost\n", *(f"{at} {name}\n" for at, name in hosts.items())]
        self.mounts = {
            "/etc/hosts": self._file("hosts", "".join(names)),
            "/etc/nsswitch.conf": self._file("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
        }
        for target in image.config["Volumes"] or ():
            self._mount_volume(folder / Path(target).name, target)
        for mount in service.get("volumes", ()):
            if mount["type"] == "bind":
                source = Path(mount["source"])
                self.mounts[mount["target"]] = self._file(source.name, self._localized(source.read_text()))
            else:
                self._mount_volume(folder.parent / f"{mount['source']}-volume", mount["target"])

    def start(self):
        service, config = self._service, self._image.config
        command = service.get("entrypoint") or config.get("Entrypoint") or []
        command = command + (service.get("command") or config["Cmd"])
        options = ["--ro-bind", self._image.root, "/", "--ro-bind", "/sys", "/sys", "--proc", "/proc"]
        options += ["--dev", "/dev", "--chdir", config["WorkingDir"] or "/", "--hostname", self.hostname]
        options += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1", "--die-with-parent"]
        for target in ["/dev/shm", *service["tmpfs"]]:
            options += ["--perms", "1777", "--tmpfs", target.partition(":")[0]]
        for target, source in self.mounts.items():
            options += ["--bind" if source.is_dir() else "--ro-bind", source, target]
        with (self.folder / "log").open("ab") as log:
            self._sandbox = psutil.Popen(
                [program("bwrap"), *options, *self._as_user(command)],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._init = wait_for(self._find_init)

    def run(self, *command, input=""):
        """Run a command inside, as `docker exec` does."""
        enter = [program("nsenter"), f"--target={self._init.pid}", "--mount", "--pid", "--ipc", "--uts"]
        return subprocess.run(
            [*enter, "--root", "--wd", *self._as_user(command)],
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def is_healthy(self):
        self._check_running()
        kind, *command = (
            self._service.get("healthcheck", {}).get("test") or self._image.config["Healthcheck"]["Test"]
        )
        assert kind == "CMD"
        return self.run(*command).returncode == 0

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self._init.terminate()
        return self._sandbox.wait(STOP_SECONDS)

    def kill(self):
        # The kernel ends every other process in the namespace with the first.
        with suppress(psutil.NoSuchProcess):
            self._init.send_signal(signal.SIGKILL)
        self._sandbox.wait()

    def output(self):
        return (self.folder / "log").read_text()

    def _check_running(self):
        assert self._sandbox.poll() is None, f"{self.hostname} ended:\n{self.output()}"

    def _find_init(self):
        self._check_running()
        # It gives up root once its mounts are in place.
        with suppress(psutil.NoSuchProcess):
            return next((child for child in self._sandbox.children() if child.uids().real == self._uid), None)

    def _as_user(self, command):
        user = [f"--reuid={self._uid}", f"--regid={self._gid}", "--clear-groups", "--pdeathsig=keep"]
        confined = ["--no-new-privs", "--inh-caps=-all", "--bounding-set=-all"]
        return ["setpriv", *user, *confined, *map(self._localized, command)]

    def _localized(self, text):
        return re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.address, text)

    def _account(self, user):
        name, _, group = user.partition(":")
        for line in (self._image.root / "etc/passwd").read_text().splitlines():
            known, _, uid, gid, _, home, _ = line.split(":")
            if name in (known, uid):
                return int(uid), int(gid), home
        # What Docker gives to a number that the image does not know.
        return int(name), int(group or 0), "/"

    def _file(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o644)
        return self.folder / name

    def _mount_volume(self, source, target):
        # A new volume takes its content, owner and mode from the image.
        if not source.exists():
            subprocess.run(["cp", "--archive", self._image.root / target.lstrip("/"), source], check=True)
        self.mounts[target] = source
