"""Any sequence of writes, trainings and rollbacks leaves the service agreeing with a few dictionaries."""

import math
from itertools import count

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from penchant.store import versions
from tests.support.client import ids_of
from tests.support.service import running_service

USERS, ITEMS = "abc", "vwxyz"
users, items, stars = st.sampled_from(USERS), st.sampled_from(ITEMS), st.integers(1, 5)
days = st.none() | st.integers(1, 4)
# Dated events lie in the past, so anything that happens now is newer than all of them.
NOW = math.inf
runs = count()


class Shop(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service, self.api = service, service.api
        self.prefix = f"{next(runs)}/"
        self.hidden = {}  # the items that have a catalogue entry
        self.ratings, self.seen = {}, {}
        self.forgotten = set()  # ids and pairs that no dated event can bring back
        self.sent = []

    def teardown(self):
        self.api.post("items", "delete", body=[{"item": self.prefix + item} for item in ITEMS])

    def existing(self):
        return {id for pair in (*self.ratings, *self.seen) for id in pair} | self.hidden.keys()

    def forget(self, is_gone):
        self.ratings = {pair: one for pair, one in self.ratings.items() if not is_gone(pair)}
        self.seen = {pair: one for pair, one in self.seen.items() if not is_gone(pair)}

    @initialize(rows=st.lists(st.tuples(users, items, stars, days), min_size=6, max_size=10))
    def start_with_a_model(self, rows):
        for row in rows:
            self.rate(*row)
        self.train()

    @rule(user=users, item=items, rating=stars, day=days)
    def rate(self, user, item, rating, day):
        pair, dated = (user, item), {"rated_at": f"2020-01-0{day}"} if day else {}
        is_current = (
            not self.forgotten & {user, item, pair} and (day or 0) >= self.ratings.get(pair, (0, 0))[1]
        )
        counts = self.api.rate(self.prefix + user, self.prefix + item, rating, **dated)
        assert counts["accepted"] == (not day or is_current)
        if counts["accepted"]:
            self.ratings[pair] = rating, day or NOW
        if day:
            self.sent.append((user, item, rating, day))

    @precondition(lambda self: self.ratings)
    @rule(data=st.data(), rating=stars)
    def replace(self, data, rating):
        self.rate(*data.draw(st.sampled_from(sorted(self.ratings))), rating, None)

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def replay(self, data):
        self.rate(*data.draw(st.sampled_from(self.sent)))

    @rule(user=users, item=items, dismissed=st.booleans())
    def see(self, user, item, dismissed):
        self.api.see(self.prefix + user, self.prefix + item, dismissed=dismissed)
        self.seen[user, item] = dismissed or self.seen.get((user, item), False)

    @rule(user=users, item=items)
    def delete(self, user, item):
        pair = user, item
        was_stored = pair in self.ratings or pair in self.seen
        assert self.api.delete("ratings", self.prefix + user, self.prefix + item) == was_stored
        self.forgotten.add(pair)
        self.forget(lambda other: other == pair)

    @rule(item=items, hidden=st.booleans())
    def hide(self, item, hidden):
        self.api.patch(self.prefix + item, hidden=hidden)
        self.hidden[item] = hidden

    @rule(id=users | items)
    def erase(self, id):
        exists = id in self.existing()
        assert self.api.delete("users" if id in USERS else "items", self.prefix + id) == exists
        self.forgotten.add(id)
        self.hidden.pop(id, None)
        self.forget(lambda pair: id in pair)

    @precondition(lambda self: self.ratings)
    @rule()
    def train(self):
        self.service.train()

    @rule(steps=st.integers(0, 4))
    def roll_back(self, steps):
        kept = versions.list_versions(self.service.store, with_pruned=False)
        self.service.roll_back(kept[steps % len(kept)].number)

    @invariant()
    def ask(self):
        def named(ids):
            return sorted(self.prefix + id for id in ids)

        visible = {item for item in self.existing() & set(ITEMS) if not self.hidden.get(item)}
        for segments in (["popular"], ["latest"]):
            assert sorted(ids_of(self.api.get(*segments))) == named(visible)
        for user in USERS:
            rated = {item: rating for (who, item), (rating, _) in self.ratings.items() if who == user}
            unmet = named(item for item in visible if item not in rated and (user, item) not in self.seen)
            id = self.prefix + user
            assert self.api.ratings_of(id) == {self.prefix + item: rating for item, rating in rated.items()}
            assert sorted(self.api.recommend(id)) == unmet
            marks = {one["item"][-1]: one["dismissed"] for one in self.api.get("users", id, "seen")["seen"]}
            assert marks == {item: dismissed for (who, item), dismissed in self.seen.items() if who == user}
            because = self.api.get("explain", id, self.prefix + ITEMS[0])["because"]
            assert all(one["rating"] == rated.get(one["item"][-1]) for one in because)
            if not rated:
                assert self.api.predict(id, "unknown")["source"] == "global_average"


def test_the_service_agrees_with_a_simple_model(tmp_path, database_url):
    with running_service(tmp_path, database_url=database_url) as service:
        seeded = settings(
            max_examples=4,
            stateful_step_count=35,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(lambda: Shop(service), settings=seeded)
