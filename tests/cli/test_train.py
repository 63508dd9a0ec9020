import json
import re

from penchant.synthetic import generate
from tests.support.models import dated_events

DATA = generate(100, 60, 1500).data


def test_the_commands_evaluate_train_and_tune(installation, tmp_path):
    rows = zip(DATA.users, DATA.items, DATA.values, strict=True)
    (tmp_path / "ratings.csv").write_text(
        "user,item,rating\n" + "".join(f"u{u},i{i},{r}\n" for u, i, r in rows)
    )
    installation.run("import", tmp_path / "ratings.csv")

    report = json.loads(installation.run("evaluate", "--split", "k-fold", "--folds", "2", "--json").stdout)
    assert len(report["rounds"]) == 2
    assert report["mean"]["model"]["rmse"] < report["mean"]["mean"]["rmse"]
    table = installation.run("evaluate").stdout
    assert all(word in table for word in ("RMSE", "NDCG@10", "biases", "popularity"))

    assert "rank=5" in installation.run("train", "--algorithm", "elfm-degdo", "--set", "rank=5").stdout
    assert "Version 2" in installation.run("tune").stdout
    assert "NAME=VALUE" in installation.run("train", "--set", "rank", check=False).stderr


def test_dated_seen_events_alone_are_replayed_and_trained_on(installation):
    data = dated_events()
    rows = "".join(f"u{u},i{i},{at}\n" for u, i, at in zip(data.users, data.items, data.times, strict=True))
    installation.run("import", "-", "--seen", input="user,item,timestamp\n" + rows)

    table = installation.run("evaluate").stdout
    assert "1,200 of 6,000 seen events. Split: time." in table
    ndcg = {name: float(figure) for name, figure in re.findall(r"(?m)^(\w+) +([\d.]+)", table)}
    assert ndcg.pop("model") > max(ndcg["trending"], ndcg["popularity"])
    said = installation.run("train").stdout
    assert all(words in said for words in ("6,000 seen events", "Replayed NDCG@10", "predicts no ratings"))
    assert "RMSE" not in said
