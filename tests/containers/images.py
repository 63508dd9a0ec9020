"""Images built with buildah on a debootstrap base. None is pulled, and packages come as the machine's do."""

import ast
import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# The base and the layers are kept here from one run to the next.
STORAGE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "penchant-containers"
SUITE = "bookworm"
BASE = f"localhost/{SUITE}-python"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@dataclass(frozen=True)
class Image:
    root: Path
    config: dict


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()


def show(*command):
    subprocess.run(command, check=True)


def program(name):
    found = shutil.which(name)
    assert found, f"The proof needs `{name}` on PATH. docs/deployment.md lists what to install."
    return found


def buildah(*arguments, run=output_of):
    return run(program("buildah"), "--root", STORAGE / "images", "--runroot", STORAGE / "run", *arguments)


def make_base(scratch):
    if BASE in buildah("images", "--format", "{{.Name}}").split():
        return
    mirrors = output_of(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"
    )
    packages = "--include=python3,python3-venv,ca-certificates"
    show(program("debootstrap"), "--variant=minbase", packages, SUITE, scratch, *mirrors.split()[:1])
    shutil.rmtree(scratch / "var/cache/apt/archives")
    container = buildah("from", "scratch")
    buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
    buildah("add", container, scratch, "/")
    buildah("commit", "--quiet", "--rm", container, BASE)


@contextmanager
def built(name, context, scratch):
    """Build the Dockerfile in `context`, and lend the image's files and configuration."""
    # Only Docker's format has health checks.
    options = ["--format=docker", "--layers", "--isolation=chroot", "--pull-never", f"--tag={name}"]
    buildah("bud", *options, f"--build-arg=BASE={BASE}", *_machine_settings(scratch), context, run=show)
    container = buildah("from", "--pull-never", name)
    try:
        config = json.loads(buildah("inspect", container))["Docker"]["config"]
        root = Path(buildah("mount", container))
        # Nothing can be mounted on a file that a read-only root lacks.
        (root / "etc/hosts").touch()
        yield Image(root, config)
    finally:
        buildah("rm", container)


def _machine_settings(scratch):
    """Show a build where this machine's pip finds packages, and whom it trusts. Neither enters the image."""
    settings = {"cert": ssl.get_default_verify_paths().cafile}
    for line in reversed(output_of(sys.executable, "-m", "pip", "config", "list").splitlines()):
        name, _, value = line.partition("=")
        settings[name.rpartition(".")[2]] = ast.literal_eval(value)
    lines = ["[global]", f"cert = {CERTIFICATES}", "timeout = 180"]
    lines += [f"{key} = {settings[key]}" for key in ("index-url", "trusted-host", "proxy") if key in settings]
    (scratch / "pip.conf").write_text("\n".join(lines))
    return [f"--volume={scratch}/pip.conf:/etc/pip.conf:ro", f"--volume={settings['cert']}:{CERTIFICATES}:ro"]
