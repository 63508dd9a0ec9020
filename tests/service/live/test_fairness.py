"""One caller's costly reads hold up nobody else. Work is held at a gate, so that no test rests on a time."""

import asyncio
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
from sqlalchemy import Engine, event

from penchant.items import Edit
from penchant.model.model import Model
from penchant.recommender.catalogue.catalogue import MASKS
from penchant.recommender.catalogue.index import WordIndex
from penchant.service.app import create_app
from penchant.service.live.scheduling import Lanes
from penchant.service.state import ServerConfig
from penchant.store.catalogue import edit
from penchant.store.events import Rating
from penchant.trainer.background.job import train_once
from tests.support.client import ids_of
from tests.support.stored import write, write_planted

# How long a request that nothing holds up may take on a busy machine.
PATIENCE = 30
AVID_RATINGS = 10_500


class Gate:
    def __init__(self):
        self.is_open, self.arrivals = threading.Event(), 0

    def wait(self):
        assert threading.current_thread() is not threading.main_thread(), "This holds the event loop."
        self.arrivals += 1
        self.is_open.wait(2 * PATIENCE)

    async def reached(self):
        while not self.arrivals:
            await asyncio.sleep(0.01)


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def after_each_query():
    listeners = []

    def listen(react):
        listeners.append(lambda _connection, _cursor, statement, *_: react(statement))
        event.listen(Engine, "after_cursor_execute", listeners[-1])

    yield listen
    for one in listeners:
        event.remove(Engine, "after_cursor_execute", one)


@pytest.fixture
def served(store, settings, gate, tmp_path):
    """Run a coroutine function with a client of a trained application in this process."""
    write_planted(store)
    train_once(store, settings)

    @asynccontextmanager
    async def client():
        app = create_app(ServerConfig(settings, api_key=None, metrics_folder=tmp_path))
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http,
        ):
            try:
                yield http
            finally:
                gate.is_open.set()

    async def run(use):
        async with client() as http, asyncio.timeout(PATIENCE):
            await use(http)

    return lambda use: asyncio.run(run(use))


@pytest.fixture
def avid(store):
    write(store, *(Rating("avid", f"filler-{number}", 3) for number in range(AVID_RATINGS)))


async def ok(request):
    answer = (await request).raise_for_status().json()
    assert not answer.get("stale")
    return answer


def rate(http, user, item):
    return ok(http.post("/ratings", json={"user": user, "item": item, "rating": 5}))


def hold_the_avid_user(monkeypatch, gate, method):
    original = getattr(Model, method)

    def held(model, *arguments):
        person = arguments[0 if method == "fold_in" else 1]
        if len(getattr(person, "history", person).items) >= AVID_RATINGS:
            gate.wait()
        return original(model, *arguments)

    monkeypatch.setattr(Model, method, held)


def test_callers_who_vary_days_share_one_count_and_do_not_hold_the_week(served, gate, after_each_query):
    counts = []

    def hold_the_first_count(statement):
        if "GROUP BY" in statement:
            counts.append(statement)
            if len(counts) == 1:
                gate.wait()

    async def use(http):
        after_each_query(hold_the_first_count)
        others = asyncio.gather(*(ok(http.get(f"/popular?days={days}")) for days in range(300, 330)))
        await gate.reached()
        assert (await ok(http.get("/popular?days=7")))["source"] == "recent"
        gate.is_open.set()
        assert {answer["source"] for answer in await others} == {"recent"}
        assert len(counts) == 2

    served(use)


def test_a_long_history_is_folded_in_once_for_all_and_holds_no_other(served, avid, gate, monkeypatch):
    hold_the_avid_user(monkeypatch, gate, "fold_in")

    async def use(http):
        reads = {}
        for item in (f"i{number}" for number in range(8)):
            await rate(http, "avid", item)
            reads[item] = asyncio.create_task(ok(http.get("/recommend/avid?k=30")))
            await gate.reached()
        pairs = [{"user": user, "item": "i9"} for user in ("avid", "ann")]
        await rate(http, "ann", "i0")
        batch = asyncio.create_task(ok(http.post("/predict", json={"pairs": pairs})))
        assert (await ok(http.get("/recommend/ann")))["source"] == "personal"
        gate.is_open.set()
        for item, read in reads.items():
            assert item not in ids_of(await read)
        assert [one["source"] for one in (await batch)["predictions"]] == ["personal"] * 2
        assert gate.arrivals == 2

    served(use)


@pytest.mark.parametrize("database_url", [None])
@pytest.mark.parametrize(
    ("method", "ask"),
    [
        ("explain", lambda http: http.get("/recommend/avid?explain=true")),
        ("score", lambda http: http.get("/explain/avid/i0")),
        ("score", lambda http: http.post("/rank", json={"user": "avid", "items": ["i0"]})),
    ],
)
def test_work_on_a_long_history_leaves_the_loop_and_the_threads_to_others(
    served, avid, gate, monkeypatch, method, ask
):
    hold_the_avid_user(monkeypatch, gate, method)

    async def use(http):
        await ok(http.get("/predict/avid/i0"))
        others = asyncio.gather(*(ok(ask(http)) for _ in range(40)))
        await asyncio.wait([asyncio.create_task(gate.reached()), others], return_when="FIRST_COMPLETED")
        for path in ("/users/u0/ratings", "/popular?days=7"):
            await ok(http.get(path))
        gate.is_open.set()
        await others

    served(use)


@pytest.mark.parametrize("database_url", [None])
def test_pages_of_a_long_history_wait_in_a_bounded_queue_of_their_own(
    served, avid, gate, after_each_query, monkeypatch
):
    def hold_pages_of_ratings(statement):
        if "penchant_ratings.rated_at, 0) DESC" in statement:
            gate.wait()

    run, used = Lanes.run, set()
    monkeypatch.setattr(Lanes, "run", lambda lanes, *call, **how: used.add(lanes) or run(lanes, *call, **how))

    async def use(http):
        after_each_query(hold_pages_of_ratings)
        others = asyncio.gather(*(ok(http.get("/users/avid/ratings?limit=1")) for _ in range(35)))
        await gate.reached()
        # One that is still on its way to the last lane would meet the lowered bound too.
        while not any(lanes._jobs[sys.maxsize] == 35 for lanes in used):
            await asyncio.sleep(0.01)
        await ok(http.get("/users/u0/seen"))
        monkeypatch.setattr("penchant.service.live.scheduling.QUEUED_JOBS", 1)
        refusal = await http.get("/users/avid/ratings")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        monkeypatch.undo()
        gate.is_open.set()
        await others

    served(use)


def test_rows_of_another_history_are_never_used(served, store, after_each_query):
    forks = []

    def fork_during_the_read(statement):
        if forks and "penchant_ratings" in statement:
            with store.change() as change:
                change.state = change.state._replace(epoch=forks.pop())
            # A real failover takes longer than the lag that a worker allows itself.
            threading.Event().wait(0.02)

    async def use(http):
        await rate(http, "ann", "i0")
        after_each_query(fork_during_the_read)
        for path in ("/recommend/ann", "/users/ann/ratings", "/items/i0/ratings", "/popular?days=7"):
            await ok(http.get("/popular"))
            forks.append(path)
            assert (await http.get(path)).status_code == 503, path
            await ok(http.get(path))

    served(use)


@pytest.mark.parametrize("database_url", [None])
def test_callers_who_wait_for_the_index_of_titles_hold_up_no_filter(served, store, monkeypatch):
    edit(store, [Edit("i0", {"title": "Dune", "categories": ["sf"]})])
    catch_up, waiting, may_end = WordIndex.catch_up, [], threading.Event()

    def endless(index):
        waiting.append(index)
        while not may_end.is_set():
            yield
        yield from catch_up(index)

    monkeypatch.setattr(WordIndex, "catch_up", endless)

    async def use(http):
        others = asyncio.gather(*(ok(http.get(f"/similar/i0?category=c{n}")) for n in range(MASKS)))
        while len(waiting) < MASKS:
            await asyncio.sleep(0.01)
        assert ids_of(await ok(http.get("/popular?category=sf"))) == ["i0"]
        may_end.set()
        await others

    served(use)
