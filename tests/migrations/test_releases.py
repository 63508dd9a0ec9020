"""An upgrade as an operator makes it: today's `penchant serve` on what a release left behind."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from penchant.interactions import History
from penchant.model.query import Query
from penchant.settings import Settings
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store.bulk.dumps import all_items
from penchant.store.id_allocator import user_ids
from penchant.store.opening import open_store
from tests.migrations.record_release import DUMP, FOLDER, REPLAYS, answers, exports
from tests.support.servers import wait_for

RELEASES = sorted({path.stem.rpartition("-")[0] for path in FOLDER.glob("*.zip")})


def leaves(value, path=""):
    """Return the plain values inside some JSON, by where they are. A list's length is one of them."""
    if isinstance(value, list):
        value = dict(enumerate(value), length=len(value))
    if not isinstance(value, dict):
        return {path: value}
    return {at: leaf for name, part in value.items() for at, leaf in leaves(part, f"{path} {name}").items()}


def check_list(path, then, now, ratings):
    """The scores by relevance differ from those of 0.1.0, and with them the order and the reasons."""
    assert len({one["item"] for one in now["items"]}) == len(now["items"]) == len(then["items"])
    scores = [one["score"] for one in now["items"]]
    assert scores == sorted(scores, reverse=True)
    before, found = ({one["item"]: one for one in answer["items"]} for answer in (then, now))
    if "nobody" not in path:
        assert next(item for item in found if item != "new") in list(before)[:5]
        assert not found.keys() & {*ratings, "sf-11"}
    shared = before.keys() & found.keys()
    assert len(shared) >= 0.7 * len(before)
    for item in shared:
        assert found[item]["title"] == before[item]["title"]
        assert found[item]["rating"] == pytest.approx(before[item]["rating"], abs=2e-3)
    for one in now["items"] if "explain" in path else ():
        assert bool(one["because"]) == (one["reason"] in ("history", "content"))
        assert all(ratings[why["item"]] == why["rating"] for why in one["because"])
        assert all((why["rating"] or 3) >= 3 for why in one["because"])


def lasting_parts(answers):
    """Return the answers without what follows from the scores by relevance."""
    parts = {}
    for path, answer in answers.items():
        parts[path] = answer = dict(answer)
        if is_by_relevance(path):
            del answer["items"]
        elif path.startswith("/explain"):
            del answer["score"]
            answer["because"] = {
                one["item"]: [one["rating"], one["rating_effect"]] for one in answer["because"]
            }
    return leaves(parts)


def is_by_relevance(path):
    return path.startswith("/recommend") and "rank_by" not in path


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_installation_gives_the_same_answers_and_goes_on(
    release, database_url, installation, request
):
    database = "postgresql" if database_url else "sqlite"
    shutil.unpack_archive(FOLDER / f"{release}-{database}.zip", installation.data_dir)
    recorded = json.loads((installation.data_dir / "observed.json").read_text())
    if database_url:
        psql = [request.getfixturevalue("postgres").binaries / "psql", "--set=ON_ERROR_STOP=1", database_url]
        subprocess.run([*psql, "--quiet", "--file", installation.data_dir / DUMP], check=True)
        installation.settings["database_url"] = database_url

    server = installation.serve("--no-trainer")
    before, found = recorded["answers"], answers(server, recorded["key"])
    then, now = lasting_parts(before), lasting_parts(found)
    # Answers may gain fields, and another processor rounds differently.
    assert {place: now.get(place) for place in then} == pytest.approx(then, abs=2e-3)
    for path in filter(is_by_relevance, before):
        events = (found[f"/users/{found[path]['user']}/{kind}"][kind] for kind in ("seen", "ratings"))
        ratings = {one["item"]: one.get("rating") for some in events for one in some}
        check_list(path, before[path], found[path], ratings)
    assert exports(installation) == recorded["exports"]
    assert server.ok("POST", "/ratings", REPLAYS) == {"accepted": 0, "ignored": len(REPLAYS)}

    server.ok("POST", "/admin/models/2/activate")
    wait_for(lambda: server.ok("GET", "/predict/ann/sf-2")["model_version"] == 2)
    server.ok("POST", "/admin/release")
    installation.run("train")
    wait_for(lambda: server.ok("GET", "/predict/ann/sf-2")["model_version"] == 3)


def test_the_first_format_gives_a_user_without_dislikes_the_released_scores(tmp_path):
    shutil.unpack_archive(FOLDER / "0.1.0-sqlite.zip", tmp_path)
    recorded = json.loads((tmp_path / "observed.json").read_text())["answers"]
    with open_store(settings := Settings(data_dir=tmp_path), upgrade=True) as store:
        serving, keys = (
            load_snapshot(store, SnapshotStore(settings)),
            {one.id: one.key for one in all_items(store)},
        )
        users = {id: key for key, id in user_ids(store, 0, store.state().user_count)}
    model, stored = serving.model, serving.snapshot.arrays | serving.snapshot.facts["model"]
    order = stored["links.order"]
    items, weights = np.arange(len(order), dtype=np.int32), np.zeros((len(order), len(order)))
    weights[np.repeat(order, np.diff(stored["links.offsets"])), order[stored["links.targets"]]] = stored[
        "links.weights"
    ]

    def released_scores(profile):
        history, neutral = profile.history, stored["links.disliked"]
        strengths = np.where(history.values > stored["links.liked_from"], 1, neutral)
        strengths[np.isnan(history.values)] = (1 + neutral) / 2
        pick = (
            np.maximum(strengths @ weights[history.items], 0) + stored["links.base"][stored["links.places"]]
        )
        _, low, high = (
            replace(model, scale=replace(model.scale, low=-99, high=99)).predict_many(profile, items).T
        )
        deviation = (high - low) / 2 / stored["ensemble.calibration.reach"]
        return (
            pick
            * ndtr(((low + high) / 2 - stored["links.liked_from"]) / deviation) ** stored["links.pickiness"]
        )

    fan = model.profile(users["sf-fan-0"])
    listed = [one for one in recorded["/recommend/sf-fan-0"]["items"] if keys[one["item"]] < len(items)]
    assert np.isnan(fan.history.values).sum() == 1
    assert [released_scores(fan)[keys[one["item"]]] for one in listed] == pytest.approx(
        [one["score"] for one in listed], rel=1e-3
    )
    for history in (model.profile(user).history for user in (-1, *range(0, 80, 8))):
        kept = ~(history.values < 3)
        profile = model.fold_in(
            History.of(history.items[kept], np.where(history.items % 4, history.values, 3)[kept])
        )
        scores, _ = model.score(model.scorer(), profile, items, Query(1, np.ones(0, bool)))
        np.testing.assert_allclose(scores, released_scores(profile), rtol=1e-3, atol=1e-7)
