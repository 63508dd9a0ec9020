import copy
import pickle
import subprocess
import sys

import pytest

from penchant import PenchantError, Recommender
from penchant.library import saving


def snapshots_in(folder):
    return list(folder.glob("snapshot-*"))


def test_another_process_gives_the_same_answers_with_no_database_or_server_code(fitted, tmp_path):
    model = copy.deepcopy(fitted)
    model.rate("ann", "debut", 5)
    model.rate("ann", "sf-0", 5)
    model.save(tmp_path / "a" / "b")
    (tmp_path / "pickled").write_bytes(pickle.dumps(model))
    script = """if True:
        import pickle, sys, penchant
        assert "numba" not in sys.modules
        for model in (penchant.Recommender.load("a/b"), pickle.load(open("pickled", "rb"))):
            print(model.recommend("ann", k=30).columns(), model.predict("sf-fan-0", "debut"), model.metrics)
        assert not {"sqlalchemy", "fastapi", "duckdb"} & sys.modules.keys()"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    expected = (
        f"{model.recommend('ann', k=30).columns()} {model.predict('sf-fan-0', 'debut')} {model.metrics}"
    )
    assert printed.splitlines() == [expected] * 2
    assert {path.suffix for path in (tmp_path / "a").rglob("*") if path.is_file()} == {".json", ".npy"}
    assert fitted.predict("ann", "sf-0").source == "item_average"


def test_saving_again_replaces_only_the_earlier_save(fitted, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    fitted.save(tmp_path)
    model = Recommender.load(tmp_path)
    model.rate("ann", "sf-0", 5)
    model.save(tmp_path)
    assert Recommender.load(tmp_path).recommend("ann") == model.recommend("ann") != fitted.recommend("ann")
    assert (len(snapshots_in(tmp_path)), (tmp_path / "notes.txt").read_text()) == (1, "mine")


def test_a_save_that_fails_leaves_the_one_before(fitted, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    fitted.save(tmp_path)
    before = snapshots_in(tmp_path)
    monkeypatch.setattr(saving, "sync", full)
    with pytest.raises(PenchantError, match="No space left"):
        fitted.save(tmp_path)
    assert snapshots_in(tmp_path) == before
    assert Recommender.load(tmp_path).recommend("sf-fan-0") == fitted.recommend("sf-fan-0")


@pytest.mark.parametrize("name", ["recommender.json", "*/manifest.json", "*/library.user_ids.npy"])
def test_a_damaged_file_is_named(fitted, tmp_path, name):
    fitted.save(tmp_path)
    [file] = tmp_path.glob(name)
    file.chmod(0o644)
    file.write_bytes(file.read_bytes()[:-2] + b"??")
    with pytest.raises(PenchantError, match=f"{file.name}.* (damaged|checksum)"):
        Recommender.load(tmp_path)


def test_a_wrong_place_is_refused(fitted, tmp_path):
    (file := tmp_path / "model.pkl").write_text("mine")
    for place in (tmp_path, tmp_path / "absent", file):
        with pytest.raises(PenchantError, match=r"not a folder that `Recommender\.save` wrote"):
            Recommender.load(place)
    with pytest.raises(PenchantError, match="Cannot save"):
        fitted.save(file)
    (tmp_path / "recommender.json").write_text('{"snapshot": "..", "checksum": ""}')
    with pytest.raises(PenchantError, match="is not a file that"):
        fitted.save(tmp_path)
    assert file.read_text() == "mine"
