"""A body that is parsed in chunks has to come out as if it were parsed whole."""

import asyncio
import json
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from penchant import items
from penchant.service import limits
from penchant.service.http.admission import AdmissionQueue, Ticket
from penchant.service.http.bodies import BodyParser
from penchant.service.http.problems import Problem
from penchant.service.schemas.requests import Pairs, Visitor
from penchant.service.schemas.writes import Batch, NamedItemFields

ITEMS = Batch[NamedItemFields]
PARSERS = {form: BodyParser(form, limits.BODY_BYTES) for form in (ITEMS, Pairs, Visitor)}
WHOLE = {form: TypeAdapter(form) for form in PARSERS}

texts = st.lists(st.sampled_from(['"', "\\", "},{", "]", "[", ":", "é", "a"]), min_size=1, max_size=6).map(
    "".join
)
entries = st.fixed_dictionaries(
    {"item": texts},
    optional={"attributes": st.dictionaries(texts, texts | st.lists(st.integers(0, 9))), "title": texts},
)
pairs = st.fixed_dictionaries({"user": texts, "item": texts})
bodies = st.tuples(st.just(ITEMS), st.lists(entries, min_size=3)) | st.tuples(
    st.just(Pairs), st.fixed_dictionaries({"pairs": st.lists(pairs, min_size=3)})
)


async def parse(form, text, queue=None):
    async def receive():
        return {"type": "http.request", "body": text}

    return await PARSERS[form](
        {"headers": [(b"content-type", b"application/json")]}, receive, Ticket(queue or AdmissionQueue())
    )


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(bodies, st.sampled_from([None, 0, 3]), st.integers(1, 200), st.none() | st.floats(0, 1))
@example((ITEMS, 300 * [{"item": "},{", "attributes": {"a": 1}}]), None, 7, None)
def test_pieces_of_any_size_give_the_same_rows_or_the_same_refusal(body, indent, chunk_bytes, damage):
    form, value = body
    text = json.dumps(value, indent=indent, ensure_ascii=False).encode()
    if damage is not None:
        place = int(damage * len(text))
        text = text[:place] + text[place + 1 :]
    try:
        expected = WHOLE[form].validate_json(text, strict=True)
    except ValidationError as error:
        expected = error.errors()[0]
    with (
        patch("penchant.service.http.json_chunks.CHUNK_BYTES", chunk_bytes),
        patch("penchant.service.http.bodies.CHUNK_BYTES", 0),
    ):
        if isinstance(expected, dict):
            with pytest.raises(Problem) as refusal:
                asyncio.run(parse(form, text))
            if "Invalid JSON" in refusal.value.detail and indent is None:
                assert refusal.value.detail == f"body: {expected['msg']}"
        else:
            assert asyncio.run(parse(form, text)) == expected


def test_a_fault_of_syntax_is_placed_in_the_whole_body():
    text = json.dumps(2_000 * [{"item": "dune"}] + [{"item": "heat"}], indent=2).replace('"heat"', "heat")
    with pytest.raises(Problem, match="line 6003 column 13"):
        asyncio.run(parse(ITEMS, text.encode()))


def test_a_body_at_every_limit_is_accepted():
    options = ["category", "require_category", "exclude_category", "where"]
    visitor = dict.fromkeys(options, limits.FILTER_TERMS * ["a=b"]) | {
        "ratings": limits.VISITOR_ITEMS * [{"item": "a", "rating": 1}],
        "items": limits.VISITOR_ITEMS * ["a"],
        "exclude": limits.EXCLUDED_ITEMS * ["a"],
    }
    entry = {
        "item": "a",
        "categories": items.MAX_CATEGORIES * ["a"],
        "attributes": dict.fromkeys(range(items.MAX_ATTRIBUTES), (items.MAX_ATTRIBUTE_LENGTH + 1) * [""]),
    }
    escaped = {"attributes": dict.fromkeys(range(items.MAX_ATTRIBUTES), items.MAX_ATTRIBUTE_LENGTH * "🎬")}
    assert len(asyncio.run(parse(ITEMS, json.dumps([entry | escaped]).encode()))) == 1
    assert len(asyncio.run(parse(Visitor, json.dumps(visitor).encode())).items) == limits.VISITOR_ITEMS
    assert len(asyncio.run(parse(ITEMS, json.dumps([{"item": "b"}, entry]).encode()))) == 2


def test_others_get_a_turn_for_every_few_hundred_rows_however_many_bodies_wait():
    async def count_turns():
        text = json.dumps(limits.BATCH * [{"item": "dune"}]).encode()
        parsing, turns = asyncio.gather(*(parse(ITEMS, text, queue) for _ in range(3))), 0
        while not parsing.done():
            turns += 1
            await asyncio.sleep(0)
        assert [len(rows) for rows in parsing.result()] == 3 * [limits.BATCH]
        return turns

    queue = AdmissionQueue()
    assert asyncio.run(count_turns()) > 3 * limits.BATCH / 500
