from tests.support.client import Client
from tests.support.scenario import run_scenario


def test_posted_ratings_become_personal_lists(installation, database_url):
    installation.settings["database_url"] = database_url
    server = installation.serve()
    with Client(server.url, installation.key) as api:
        assert api.predict("ann", "dune") == {
            "user": "ann",
            "item": "dune",
            "rating": 3,
            "interval": [1, 5],
            "source": "no_model",
            "model_version": None,
            "stale": False,
        }
        nothing = api.get("recommend", "ann")
        assert (nothing["items"], nothing["source"]) == ([], "no_model")
        run_scenario(api)
    assert server.stop() == 0
