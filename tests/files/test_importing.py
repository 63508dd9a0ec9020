import random
from contextlib import contextmanager

import pytest

from penchant.errors import PenchantError
from penchant.files.importing import Import
from penchant.settings import Settings
from penchant.store import events, feed
from penchant.store.bulk.dumps import all_pairs
from penchant.store.bulk.merging import RATINGS, Policy
from penchant.store.database import Change
from penchant.store.erasure import erase_items, erase_users
from penchant.store.events import Deletion, Rating
from penchant.store.opening import open_store

KEEP, REPLACE, MIRROR = Policy("keep"), Policy("replace"), Policy(mirror=True, allow_mass_deletion=True)
T = 10**12


def post(store, *batch):
    events.write(store, [batch])


@contextmanager
def just_before_the_lock(store, action):
    """Let another writer in between an import's comparing and its writing."""
    change = store.change

    def interrupted(*arguments):
        del store.change
        action()
        return change(*arguments)

    store.change = interrupted
    yield
    assert "change" not in vars(store)


@pytest.mark.parametrize("time", ["", f",{T}"])
def test_importing_twice_changes_nothing(load, time):
    text = "".join(f"u{n % 40},i{n // 40},{n % 5 + 1}{time}\n" for n in range(1234))
    assert load(text) == {"added": 1234}
    state, ratings = load.store.state(), load.ratings()
    assert ratings["u33", "i30"] == (4, T if time else None)
    assert load(text) == {"same": 1234}
    assert (load.store.state(), load.ratings()) == (state, ratings)


def test_dated_imports_follow_the_rules_of_posted_ratings(load, tmp_path):
    choose = random.Random(1).choice
    with open_store(Settings(data_dir=tmp_path / "posted")) as posted:
        for _ in range(6):
            rows = [
                (choose("abcde"), choose("vwxyz"), choose(range(1, 6)), T + choose(range(9)))
                for _ in range(12)
            ]
            load("".join(",".join(map(str, row)) + "\n" for row in rows))
            post(posted, *(Rating(*row) for row in rows))
            user, item, _, at = choose(rows)
            for store in posted, load.store:
                post(store, Deletion(user, item, at))
            assert load.ratings() == {(u, i): (r, at) for u, i, r, at in all_pairs(posted, RATINGS)}


def test_an_undated_row_never_silently_replaces_or_restores(load):
    load("ann,dune,4\nann,heat,2\n")
    post(load.store, Deletion("ann", "heat", None))
    text = "ann,dune,5\nann,heat,2\nbob,dune,1\n"
    with pytest.raises(PenchantError, match=r"2 rows.*--keep.*--replace"):
        load(text)
    assert load.values() == {("ann", "dune"): 4}
    assert load(text, KEEP) == {"added": 1, "conflict": 2}
    assert load(text, REPLACE) == {"added": 1, "replaced": 1, "same": 1}
    assert load(f"ann,dune,3,{T}\n") == {"older": 1}
    assert load.values() == {("ann", "dune"): 5, ("ann", "heat"): 2, ("bob", "dune"): 1}


def test_no_import_brings_back_an_erased_user(load):
    dated = f"ann,dune,4,{T}\nbob,heat,2,{T}\nbob,dune,2,{T}\n"
    load(dated)
    erase_users(load.store, ["ann"])
    erase_items(load.store, ["heat"])
    state = load.store.state()
    assert load(dated) == {"gone": 2, "same": 1}
    assert load("ann,alien,4\n", REPLACE) == {"gone": 1}
    assert load.store.state() == state


def test_workers_learn_what_an_import_touched(load):
    load("ann,dune,4\nbob,heat,2\n")
    known = load.store.state()
    load("ann,dune,4\nbob,alien,2\ncy,alien,2\n")
    changes = feed.poll(load.store, known)
    assert (sorted(changes.users.keys), list(changes.touched_items)) == ([1, 2], [2])
    assert changes.state.event_count == 4
    with load.store.write() as connection:
        # This fails unless the import has left the index there.
        connection.exec_driver_sql("DROP INDEX penchant_ratings_by_item")


def test_a_write_during_an_import_prevails(load):
    with just_before_the_lock(load.store, lambda: post(load.store, Rating("bob", "dune", 1, None))):
        assert load(f"ann,heat,4,{T}\nbob,dune,5,{T}\n") == {"added": 1, "older": 1}
    assert load.values() == {("ann", "heat"): 4, ("bob", "dune"): 1}


def test_an_interrupted_import_leaves_nothing(load, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    state = load.store.state()
    with monkeypatch.context() as patch:
        patch.setattr(Change, "count_events", interrupt)
        with pytest.raises(KeyboardInterrupt):
            load("ann,dune,8\n")
    assert (load.store.state(), load.ratings(), load.items()) == (state, {}, {})
    assert load("ann,dune,4\n") == {"added": 1}


def test_a_mirror_deletes_what_is_missing_but_not_what_arrived_since(load):
    whole = f"ann,dune,4,{T}\nbob,dune,2,{T}\ncy,dune,3,{T}\n"
    load(whole)
    known = load.store.state()
    arrivals = Rating("cy", "dune", 5, None), Rating("di", "dune", 1, T)
    with just_before_the_lock(load.store, lambda: post(load.store, *arrivals)):
        assert load(f"ann,dune,4,{T}\n", MIRROR) == {"same": 1, "removed": 1}
    assert load.values() == {("ann", "dune"): 4, ("cy", "dune"): 5, ("di", "dune"): 1}
    assert "Not in the source: ('bob', 'dune'), ('cy', 'dune')" in load.said
    assert 1 in feed.poll(load.store, known).users.keys
    assert load(whole, MIRROR) == {"same": 1, "added": 1, "older": 1, "removed": 1}


def test_a_mass_deletion_needs_confirming_and_a_dry_run_shows_it(load):
    rows = [f"u{n},dune,4\n" for n in range(20)]
    load("".join(rows))
    state = load.store.state()
    with pytest.raises(PenchantError, match=r"delete 3 of 20.*--allow-mass-deletion"):
        load("".join(rows[3:]), Policy(mirror=True))
    assert load("new,heat,1\n", Policy(mirror=True, dry_run=True)) == {"added": 1, "removed": 20}
    assert load.store.state() == state
    assert load("".join(rows[2:]), Policy(mirror=True)) == {"same": 18, "removed": 2}


def test_a_mirror_skips_no_rows(tmp_path):
    with pytest.raises(PenchantError, match="--skip-bad"):
        Import(tmp_path, policy=MIRROR, rejects_folder=tmp_path)


def test_seen_events_merge_like_ratings_and_fix_no_scale(load):
    load("user,item\nann,dune\n", subject="seen")
    text = f"customer_id,sku,dismissed,date\nann,dune,yes,{T}\nbob,dune,,\n"
    assert load(text, subject="seen") == {"added": 1, "replaced": 1}
    assert load.seen() == {("ann", "dune"): (True, T), ("bob", "dune"): (False, None)}
    assert (load.ratings(), load.store.state().chosen_scale) == ({}, None)
