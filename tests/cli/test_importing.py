import csv
import json
from itertools import count

from tests.support.servers import Installation, wait_for


def many_ratings(users, items):
    return "".join(
        f"u{u},i{(u * 7 + i) % 90},{(u + i) % 5 + 1}\n" for u in range(users) for i in range(items)
    )


def test_import_says_what_it_understood_and_export_gives_it_back(installation):
    text = "movieId;userId;stars;note\n007;ann;4,5;x\n8;bob;many;y\n"
    refused = installation.run("import", "-", input=text, check=False)
    assert refused.returncode == 1
    assert refused.stderr.startswith("Error: 1 bad row, so nothing was imported:\n  line 3: ")
    dry = installation.run("import", "-", "--skip-bad", "--dry-run", input=text).stdout
    assert "user from 'userId', item from 'movieId', rating from 'stars'; not used: 'note'" in dry
    assert installation.run("export", "-").stdout == "user,item,rating,rated_at\n"
    assert not (installation.folder / "rejects.csv").exists()
    assert "Added: 1" in installation.run("import", "-", "--skip-bad", input=text).stdout
    assert "8,bob,many,y" in (installation.folder / "rejects.csv").read_text()
    exported = installation.run("export", "-", "--format", "jsonl").stdout
    assert json.loads(exported) == {"user": "ann", "item": "007", "rating": 4.5, "rated_at": None}


def test_the_report_survives_a_locale_that_lacks_its_letters(installation, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    report = installation.run("import", "-", input="user,item,rating,année\nann,dune,4,1965\n").stdout
    assert r"not used: 'ann\xe9e'" in report


def test_an_empty_installation_exports_over_no_file(installation):
    (mine := installation.folder / "ratings.csv").write_text("ann,dune,4\n")
    assert "is empty, so ratings.csv stays" in installation.run("export", "ratings.csv", check=False).stderr
    assert mine.read_text() == "ann,dune,4\n"


def test_a_service_answers_and_loses_no_write_during_an_import(database_url, tmp_path):
    (tmp_path / "many.csv").write_text(many_ratings(4000, 50))
    with Installation(tmp_path, database_url=database_url) as installation:
        server = installation.serve("--no-trainer")
        importing = installation.start("import", "many.csv")
        acknowledged = set()
        for n in count():
            server.ok("GET", "/predict/u1/i1")
            answer = server.http.post("/ratings", json={"user": f"live{n}", "item": "i1", "rating": 3})
            if answer.is_success:
                acknowledged.add(f"live{n}")
            else:
                assert (answer.status_code, "Retry-After" in answer.headers) == (503, True)
            if importing.popen.poll() is not None:
                break
        assert "Added: 200,000" in importing.output()
        wait_for(lambda: server.ok("GET", "/users/u3999/ratings")["ratings"])
        users = [row["user"] for row in csv.DictReader(installation.run("export", "-").stdout.splitlines())]
        assert acknowledged
        assert acknowledged <= set(users)
        assert sum(user.startswith("u") for user in users) == 200_000


def test_exported_recommendations_are_the_routes(installation):
    installation.run("import", "-", input=many_ratings(30, 12))
    installation.run("train")
    installation.run("export", "lists.csv", "--recommendations", "-k", 3)
    rows = list(csv.DictReader((installation.folder / "lists.csv").read_text().splitlines()))
    assert len(rows) == 90
    served = installation.serve("--no-trainer").ok("GET", "/recommend/u5", k=3)["items"]
    exported = [(row["rank"], row["item"]) for row in rows if row["user"] == "u5"]
    assert exported == [(str(rank), one["item"]) for rank, one in enumerate(served, 1)]
