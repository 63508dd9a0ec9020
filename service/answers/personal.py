"""Lists for one person: a user, or a visitor of whom nothing is stored."""

from dataclasses import replace

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from penchant.interactions import History
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.model import Profile
from penchant.model.paging import fill_page
from penchant.model.query import Query, Ranked
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.answers.explanations import add_reasons
from penchant.service.answers.listing import answer, described, keys_of, query_for, steps_of
from penchant.service.http.problems import Problem
from penchant.service.live.lanes import compute, search
from penchant.service.live.reading import Reading
from penchant.service.schemas.requests import Candidates, PersonalOptions, Visitor
from penchant.service.schemas.responses import ItemList, ListedItem

# One of a person's items costs a search about as much as this many predictions.
_STEPS_AN_ITEM = 10


async def for_user(reading: Reading, user: str, options: PersonalOptions) -> ItemList:
    if not (edition := reading.edition):
        return answer(reading, [], "no_model")
    profile = edition.profile(await reading.person(user))
    return await _best(reading, edition, profile, await _query(reading, options), options.explain)


async def for_visitor(reading: Reading, visitor: Visitor) -> ItemList:
    for place, one in enumerate(visitor.ratings):
        if one.rating not in reading.scale:
            raise Problem.off_scale(f"ratings[{place}].rating", reading.scale)
    if not (edition := reading.edition):
        return answer(reading, [], "no_model")
    query = await _query(reading, visitor, visitor.k + len(visitor.ratings) + len(visitor.items))
    keyed = ((reading.item_key(one.item), one.rating) for one in visitor.ratings)
    rated = dict(sorted({key: rating for key, rating in keyed if key is not None}.items()))
    items, values = np.array(list(rated), np.int32), np.array(list(rated.values()), np.float32)
    profile = edition.model.fold_in(History(items, values, np.unique(keys_of(reading, visitor.items))))
    # Anybody may ask this, and a link that few people made would show what they rated.
    query.min_support = MIN_SUPPORT
    return await _best(reading, edition, profile, query, visitor.explain)


async def among_candidates(reading: Reading, asked: Candidates) -> ItemList:
    """Order the caller's items. Those that Penchant has never heard of come last, as they were given."""
    if not (edition := reading.edition):
        return answer(reading, [], "no_model")
    model = edition.model
    profile = edition.profile(await reading.person(asked.user))
    query = await _query(reading, asked, len(asked.items))
    candidates = dict.fromkeys(asked.items)
    keys = np.sort(keys_of(reading, candidates))
    steps = steps_of(query, len(keys)) + _STEPS_AN_ITEM * profile.event_count
    ranked, scores = await compute(steps, _ordered, edition, profile, keys, query)
    items = described(reading, ranked, profile)
    if asked.filter.admits_blank and len(scores) < len(candidates):
        rating, floor = model.predict(profile, -1).rating, scores.min(initial=np.inf).item()
        score = min(floor, rating if query.rank_by == "rating" else 0.0)
        excluded = set(asked.exclude)
        unknown = [item for item in candidates if reading.is_unheard_of(item) and item not in excluded]
        items += [{"item": item, "title": None, "score": score, "rating": rating} for item in unknown]
    page = items[query.offset : query.offset + query.k]
    return await _finished(reading, edition, profile, page, query, asked.explain)


def _ordered(edition: LoadedModel, profile: Profile, keys: Keys, query: Query) -> tuple[Ranked, np.ndarray]:
    """Return the candidates up to the end of the page, and the scores of all that qualify."""
    barred = np.concatenate((profile.history.dismissed, NO_KEYS if query.include_rated else profile.met))
    allowed = query.allowed.copy()
    allowed[barred[barred < len(allowed)]] = False
    keys = keys[allowed[keys]]
    scores = edition.model.score(profile, keys, query.rank_by, edition.new_items.shifts)
    order = np.argsort(-scores, kind="stable")
    ranked = fill_page(
        lambda size: Ranked(keys[order[:size]], scores[order[:size]]),
        replace(query, offset=0, k=query.offset + query.k),
        edition.model.ensemble.items,
    )
    return ranked, scores


async def _query(reading: Reading, options: PersonalOptions, entries: int | None = None) -> Query:
    query = await query_for(reading, options, entries)
    query.rank_by, query.include_rated = options.rank_by, options.include_rated
    return query


async def _best(
    reading: Reading, edition: LoadedModel, profile: Profile, query: Query, explain: bool
) -> ItemList:
    steps = steps_of(query) + _STEPS_AN_ITEM * profile.event_count
    if query.rank_by == "rating":
        # Bounds spare most of the trained items, and none of the others.
        trained = edition.new_items.trained_count
        steps += trained // 32 + len(query.allowed) - trained
    ranked = await search(steps, query, edition.model.recommend, profile, query, edition.new_items.shifts)
    return await _finished(reading, edition, profile, described(reading, ranked, profile), query, explain)


async def _finished(
    reading: Reading,
    edition: LoadedModel,
    profile: Profile,
    items: list[ListedItem],
    query: Query,
    explain: bool,
) -> ItemList:
    if explain:
        await add_reasons(reading, edition, profile, items, query.min_support)
    is_personal = profile.has_factors or len(profile.history.seen)
    return answer(reading, items, "personal" if is_personal else "popular")
