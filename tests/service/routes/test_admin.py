from tests.support.client import Client
from tests.support.scenario import two_camps
from tests.support.servers import wait_for


def test_train_roll_back_and_release(installation):
    server = installation.serve()

    def train():
        known = len(server.ok("GET", "/admin/models")["versions"])
        assert server.http.post("/admin/train").status_code == 202
        wait_for(lambda: len(server.ok("GET", "/admin/models")["versions"]) > known)

    with Client(server.url, installation.key) as api:
        api.rate_all(two_camps())
        wait_for(lambda: api.version() == 1)
        train()
        wait_for(lambda: api.version() == 2)

        status = server.ok("POST", "/admin/models/1/activate")
        assert (status["model_version"], status["pinned"]) == (1, True)
        wait_for(lambda: api.version() == 1)
        train()
        listed = server.ok("GET", "/admin/models")["versions"]
        assert [(one["version"], one["active"]) for one in listed] == [(3, False), (2, False), (1, True)]
        assert listed[0]["metrics"]["model"]["rmse"] < listed[0]["metrics"]["mean"]["rmse"]

        missing = server.http.post("/admin/models/99/activate")
        assert missing.status_code == 404
        assert "Version 99 does not exist" in missing.json()["detail"]
        assert not server.ok("POST", "/admin/release")["pinned"]
        wait_for(lambda: api.version() == 4)
