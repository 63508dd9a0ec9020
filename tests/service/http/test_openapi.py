"""Other people's tools, given the OpenAPI document."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import running_service

TOOLS = Path(sys.executable).parent
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def run(tool, arguments, folder):
    done = subprocess.run([TOOLS / tool, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_schemathesis_finds_no_failure_and_no_answer_outside_the_schema(tmp_path, database_url):
    with running_service(tmp_path, database_url=database_url) as service:
        arguments = ["run", f"{service.stock().server.url}/openapi.json", "--checks", CHECKS]
        arguments += ["--header", f"Authorization: Bearer {service.installation.key}"]
        arguments += [
            "--phases=examples,fuzzing",
            "--max-examples=8",
            "--seed=1",
            "--generation-database=none",
        ]
        run("schemathesis", [*arguments, "--suppress-health-check=all", "--no-shrink"], tmp_path)


def test_a_generated_client_works(two_workers, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(two_workers.server.http.get("/openapi.json").content)
    arguments = [
        "generate",
        "--input-spec=openapi.json",
        "--generator-name=python",
        "--package-name=generated",
    ]
    run("openapi-generator-cli", arguments, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    generated = importlib.import_module("generated")

    configuration = generated.Configuration(two_workers.server.url, access_token=two_workers.installation.key)
    with generated.ApiClient(configuration) as client:
        ratings, lists = generated.RatingsApi(client), generated.ListsApi(client)
        rows = [generated.NewRating(user="a/b", item=item, rating=5) for item in ("sf-0", "sf-1")]
        assert ratings.rate(generated.RateBody(rows)).accepted == 2
        listed = lists.recommend("a/b", k=3, category=["sf"])
        assert [one.item for one in listed.items] == two_workers.api.recommend("a/b", k=3, category="sf")
        prediction = generated.PredictionsApi(client).predict("a/b", "sf-5")
        assert prediction.rating == two_workers.api.predict("a/b", "sf-5")["rating"]
        assert generated.ItemsApi(client).get_item("sf-5").title == "Sf story 5"
        assert generated.AdministrationApi(client).list_models().versions[0].ratings > 0
        assert generated.MonitoringApi(client).get_status().scale.high == 5
        with pytest.raises(generated.ApiException) as refused:
            generated.ItemsApi(client).get_item("nothing")
        assert refused.value.data.status == 404
