"""Penchant as a user installs it: with no extras, and beside an application that has folders of its own."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.migrations.record_release import FOLDER
from tests.support import servers
from tests.support.repository import PYPROJECT, ROOT

NAMESAKES = ["cli", "migrations", "service", "trainer"]
RATINGS = "user,item,rating\nann,dune,5\nbob,dune,4\nbob,heat,2\n"
LIBRARY = """
import polars
from penchant import Recommender

Recommender.fit(polars.read_csv("ratings.csv")).save("model")
print(*(one.item for one in Recommender.load("model").recommend("ann")))
"""


def new_environment(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return install(folder / "bin/python", *requirements)


def install(python, *requirements):
    pip = [python, "-m", "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, *requirements], check=True)
    return python


def build_wheel(source, folder):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir"]
    subprocess.run([*pip, "--wheel-dir", folder, source], check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        # RECORD lists the other files, in any order.
        return {one.filename: one.CRC for one in archive.infolist() if not one.filename.endswith("/RECORD")}


@pytest.fixture(scope="module")
def wheel(make_clone, tmp_path_factory):
    return build_wheel(make_clone(), tmp_path_factory.mktemp("wheel"))


def test_the_wheel_has_one_top_level_name(wheel):
    files = contents(wheel)
    metadata = f"penchant-{PYPROJECT['project']['version']}.dist-info"
    assert {name.partition("/")[0] for name in files} == {"penchant", metadata}
    assert {"penchant/py.typed", "penchant/migrations/env.py"} <= files.keys()


def test_a_git_url_gives_the_same_wheel(wheel, tmp_path):
    assert contents(build_wheel(f"git+{ROOT.as_uri()}", tmp_path)) == contents(wheel)


def test_an_sdist_gives_the_same_wheel(wheel, make_clone, tmp_path):
    python = new_environment(tmp_path / "venv", "build")
    subprocess.run([python, "-m", "build", "--sdist", "--outdir", tmp_path, make_clone()], check=True)
    [sdist] = tmp_path.glob("*.tar.gz")
    assert contents(build_wheel(sdist, tmp_path)) == contents(wheel)


def test_a_checkout_as_git_makes_it_on_windows_gives_the_same_wheel(wheel, make_clone, tmp_path):
    checkout = make_clone("--config=core.symlinks=false", "--config=core.autocrlf=true")
    assert (checkout / "penchant/service").is_file()
    assert contents(build_wheel(checkout, tmp_path)) == contents(wheel)


@pytest.fixture(scope="module", params=["wheel", "editable"])
def python(request, wheel, make_clone, tmp_path_factory):
    source = [wheel] if request.param == "wheel" else ["--editable", make_clone()]
    return new_environment(tmp_path_factory.mktemp("venv"), *source)


@pytest.fixture
def application(python, installation, monkeypatch):
    """An installation whose commands run in a folder with namesakes of Penchant's, which is on the path."""
    for name in NAMESAKES:
        (installation.folder / name).mkdir()
        for module in ("__init__", "env"):
            (installation.folder / name / f"{module}.py").write_text(f"raise SystemExit('Imported {name}')")
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setattr(servers, "PENCHANT", python.with_name("penchant"))
    return installation


def test_no_other_folder_of_the_repository_can_be_imported(python):
    names = [*NAMESAKES, "benchmarks", "docs", "penchant", "tests"]
    script = f"import importlib.util; print(*filter(importlib.util.find_spec, {names}))"
    assert subprocess.check_output([python, "-I", "-c", script], text=True) == "penchant\n"


def test_it_imports_trains_serves_and_exports(application):
    assert application.run("--version").stdout == f"penchant {PYPROJECT['project']['version']}\n"
    application.run("import", "-", input=RATINGS)
    application.run("train")
    server = application.serve("--workers", 2)
    assert [one["item"] for one in server.ok("GET", "/recommend/ann")["items"]] == ["heat"]
    server.ok("POST", "/admin/train")
    servers.wait_for(lambda: server.ok("GET", "/status")["model_version"] == 2)
    for page in ("/", "/docs"):
        assert "<html" in server.http.get(page).raise_for_status().text
    [_, line] = application.run("export", "-", "--recommendations").stdout.splitlines()
    assert {"ann", "heat"} <= set(line.split(","))
    assert server.stop() == 0
    assert "Imported" not in server.output()


def test_it_migrates(application):
    shutil.unpack_archive(FOLDER / "0.1.0-sqlite.zip", application.data_dir)
    assert "penchant migrate" in application.run("status", check=False).stderr
    application.run("migrate")
    assert "version 1" in application.run("status").stdout


def test_it_names_an_extra_that_it_lacks(application):
    application.run("import", "-", input=RATINGS)
    application.settings["dask_scheduler"] = f"tcp://127.0.0.1:{servers.free_port()}"
    assert "`dask` extra" in application.run("train", check=False).stderr
    application.settings["database_url"] = f"postgresql://127.0.0.1:{servers.free_port()}/none"
    assert "`postgres` extra" in application.run("status", check=False).stderr


def test_the_library_needs_only_the_frames_own_library(application, python):
    install(python, "--target", application.folder, "polars")
    (application.folder / "ratings.csv").write_text(RATINGS)
    assert subprocess.check_output([python, "-c", LIBRARY], cwd=application.folder, text=True) == "heat\n"
