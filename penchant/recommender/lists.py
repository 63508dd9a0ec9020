"""Every kind of list: for a person, like an item, popular and latest.

A list is made in two parts. Its plan consults the catalogue, which may first have to index what changed,
and so goes in steps. The search that results only reads, so a server may run it on another thread.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.interactions import History
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.model import Model, Profile
from penchant.model.paging import fill_page
from penchant.model.query import STEPS_AN_ENTRY, Query, RankBy, Ranked
from penchant.model.scoring import BY_TREND, Scorer
from penchant.recommender import tiers
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.catalogue.filters import NO_FILTER, Filter
from penchant.recommender.catalogue.similarity import ContentSimilarity
from penchant.recommender.explainer import Explainer, steps_to_explain
from penchant.recommender.loaded_model import LoadedModel, Person
from penchant.recommender.predictor import Predictor
from penchant.recommender.public import PublicCatalogue
from penchant.recommender.results import Explanation, ItemList, ListSource
from penchant.recommender.steps import Steps
from penchant.scale import Scale
from penchant.times import now

# Many users' lists are made in tasks of about this many items in all.
ROWS_A_TASK = 5_000
# Work is counted in steps, each as long as one prediction. One of a person's items costs a search this many.
_STEPS_AN_ITEM = 10
# Diversity compares each entry of a list with many of the others.
_STEPS_A_DIVERSE_ENTRY = 100
# By whether the person's own items are the reason for any item of the list.
_SOURCES: tuple[ListSource, ...] = "popular", "personal"


class ListOptions(NamedTuple):
    k: int = 10
    offset: int = 0
    filter: Filter = NO_FILTER
    exclude: Collection[str] = ()
    one_per_group: bool = False
    diversity: float = 0.0
    at: int | None = None  # the time of the question, by default now
    # The rest apply only to a person's list.
    rank_by: RankBy = "relevance"
    include_rated: bool = False
    explain: bool = False


class Search(NamedTuple):
    """`run` takes at least `steps`, and raises OverBudget once it has used up `query.budget`."""

    run: Callable[[], ItemList]
    query: Query
    steps: int


Plan: TypeAlias = Steps[Search]


class Lists:
    def __init__(
        self,
        catalogue: Catalogue,
        scale: Scale,
        loaded: LoadedModel | None,
        public: PublicCatalogue | None,
        predictor: Predictor,
    ) -> None:
        self._catalogue, self._scale, self._loaded, self._public = catalogue, scale, loaded, public
        self._predictor = predictor
        self.by_time = (public or catalogue).by_time

    def for_user(self, person: Person, options: ListOptions) -> Plan:
        query = yield from self.personal_query(options)
        if (loaded := self._loaded) is None:
            return Search(_without_model, query, 0)
        return self._personal(loaded, loaded.profile(person), query, options.explain)

    def for_visitor(
        self, ratings: Iterable[tuple[str, float]], seen: Iterable[str], options: ListOptions
    ) -> Plan:
        """Plan a list for somebody of whom nothing is stored. All that they did counts as done just now."""
        query = yield from self.personal_query(options)
        if (loaded := self._loaded) is None:
            return Search(_without_model, query, 0)
        keyed = ((self._key_of(item), rating) for item, rating in chain(zip(seen, repeat(np.nan)), ratings))
        values = {key: rating for key, rating in keyed if key is not None}
        profile = loaded.model.fold_in(History.of(list(values), list(values.values()), query.at))
        # Anybody may ask this, and a link that few people made would show what they rated.
        query.min_support = MIN_SUPPORT
        return self._personal(loaded, profile, query, options.explain)

    def for_many(self, people: Sequence[Person], query: Query, explain: bool = False) -> list[ItemList]:
        """Return each person's list. Plain lists for users as they were at training take one kernel call."""
        loaded = self._loaded
        assert loaded
        is_plain = _is_plain(query) and not query.include_rated
        trained = [one for one in people if not isinstance(one, Profile)] if is_plain and not explain else []
        together = dict(zip(trained, self._together(loaded, np.array(trained, np.int32), query), strict=True))
        return [
            together[one]
            if trained and not isinstance(one, Profile)
            else self._personal(loaded, loaded.profile(one), query, explain).run()
            for one in people
        ]

    def best_for_each(self, users: Keys, query: Query) -> Ranked:
        """Return a row of keys for each user as they were at training. A short list ends in -1."""
        loaded = self._loaded
        assert loaded
        return loaded.model.recommend_many(self.scorer(), users, query)

    def among(
        self, person: Person, items: Iterable[str], is_unknown: Callable[[str], bool], options: ListOptions
    ) -> Plan:
        """Plan to order the caller's items. Unknown ones come last, as they were given."""
        query = yield from self.personal_query(options)
        if (loaded := self._loaded) is None:
            return Search(_without_model, query, 0)
        profile, candidates, excluded = loaded.profile(person), dict.fromkeys(items), set(options.exclude)
        keys, end = np.sort(self._keys_of(candidates)), query.offset + query.k
        admitted = candidates if options.filter.admits_blank and len(keys) < len(candidates) else ()
        scorer = self.scorer()
        unknown = [item for item in admitted if is_unknown(item) and item not in excluded]

        def run() -> ItemList:
            ranked, reasons, lowest = _ordered(
                loaded.model, scorer, profile, keys, replace(query, offset=0, k=end)
            )
            found = self._named(ranked, _SOURCES[_any_personal(reasons[query.offset :])], profile)
            rating = loaded.model.predict(profile, -1).rating
            score, count = min(lowest, rating if query.rank_by == "rating" else 0.0), len(unknown)
            page = ItemList(
                (found.items + unknown)[query.offset : end],
                (found.titles + [None] * count)[query.offset : end],
                (found.scores + [score] * count)[query.offset : end],
                (found.ratings + [rating if loaded.model.predicts_ratings else None] * count)[
                    query.offset : end
                ],
                found.source,
            )
            if options.explain:
                Explainer(self._catalogue, loaded.model, scorer, profile, query).annotate(page)
            return page

        steps = _steps_of(query, len(keys)) + _STEPS_AN_ITEM * profile.event_count
        explained = min(query.k, len(candidates)) if options.explain else 0
        return Search(run, query, steps + explained * steps_to_explain(profile))

    def explanation(
        self, user: str, person: Person, item: str, limit: int, at: int | None
    ) -> Steps[Callable[[], Explanation]]:
        """Plan to say why one item gets its rating and its score."""
        query, prediction = (
            (yield from self.personal_query(ListOptions(at=at))),
            self._predictor.predict(user, person, item),
        )
        if (loaded := self._loaded) is None:
            return lambda: Explanation(*prediction, 0.0, [], None, [])
        explainer = Explainer(self._catalogue, loaded.model, self.scorer(), loaded.profile(person), query)
        return partial(explainer.explain, prediction, limit)

    def similar(self, item: str, options: ListOptions) -> Plan:
        """Plan a list of what the same people chose, then of like titles and categories, then popular."""
        catalogue, loaded, key = self._catalogue, self._loaded, self._key_of(item)
        is_described = yield from self.index_for_similar(item)
        query, steps = (yield from self.query(options)), 0
        found: dict[ListSource, tiers.Tier] = {}
        if key is not None:
            query.allowed = query.allowed.copy()
            query.allowed[key] = False
            if loaded:
                found["co_rating"] = partial(
                    tiers.best_of, loaded.model.similar(key, loaded.interaction_counts), query
                )
            if is_described:
                size = int(np.count_nonzero(self._public.exists)) if self._public else None
                similarity = ContentSimilarity(catalogue, key, size, query.ties)
                found["content"], steps = (
                    partial(tiers.most_alike, similarity, loaded, query),
                    similarity.steps,
                )
        return self._in_tiers(found, query, steps)

    def index_for_similar(self, item: str) -> Steps[bool]:
        """Do the long part of the plan of `similar`. Return whether the item has a title or categories."""
        catalogue, key = self._catalogue, self._key_of(item)
        if key is None or not (catalogue.titles[key] or catalogue.categories(key)):
            return False
        yield from catalogue.by_word.catch_up()
        yield from catalogue.by_category.catch_up()
        return True

    def popular(self, most_picked: Ranked | None, options: ListOptions) -> Plan:
        query, public = (yield from self.query(options)), self._public

        def recent(size: int, allowed: Mask) -> Ranked:
            assert most_picked
            # The count may be older than a deletion.
            allowed = allowed & public.is_supported[: len(allowed)] if public else allowed
            return tiers.best_of(most_picked, query, size, allowed)

        return self._in_tiers({"recent": recent} if most_picked else {}, query)

    def latest(self, newest_first: Keys, options: ListOptions) -> Plan:
        """The order comes from `by_time`."""
        query = yield from self.query(options)
        added_at = (self._public or self._catalogue).added_at

        def find(size: int) -> Ranked:
            items = newest_first[tiers.first_allowed(newest_first, size, query.allowed, query.budget)]
            return Ranked(items, added_at[items] / 1000)

        return Search(lambda: self._named(self._page(find, query), "latest"), query, _steps_of(query))

    def scorer(self) -> Scorer:
        """It has the items' terms as of the last `personal_query`."""
        assert self._loaded
        return self._loaded.scorer(self._catalogue.by_term.terms)

    def personal_query(self, options: ListOptions) -> Steps[Query]:
        if self._catalogue.by_term.is_behind:
            yield from self._catalogue.by_term.catch_up()
        return (yield from self.query(options))

    def query(self, options: ListOptions) -> Steps[Query]:
        """Turn options that name things into a query that has their keys."""
        catalogue, public = self._catalogue, self._public
        allowed = catalogue.visible
        if options.filter != NO_FILTER:
            allowed = yield from catalogue.passing(options.filter)
        if public:
            allowed = allowed & public.exists
        if options.exclude:
            allowed = allowed.copy()
            allowed[self._keys_of(options.exclude)] = False
        return Query(
            options.k,
            allowed,
            options.offset,
            catalogue.groups if options.one_per_group else None,
            options.include_rated,
            options.rank_by if self._predictor.has_model else "relevance",
            options.diversity,
            ties=public.ties if public else NO_KEYS,
            at=now() if options.at is None else options.at,
        )

    def _personal(self, loaded: LoadedModel, profile: Profile, query: Query, explain: bool) -> Search:
        scorer = self.scorer()

        def run() -> ItemList:
            ranked = loaded.model.recommend(scorer, profile, query, loaded.search)
            is_personal = ranked.is_personal
            if is_personal and not _is_plain(query):
                # That is said of all the candidates from which the page was chosen.
                is_personal = _any_personal(loaded.model.score(scorer, profile, ranked.items, query)[1])
            found = self._named(ranked, _SOURCES[is_personal])
            return (
                Explainer(self._catalogue, loaded.model, scorer, profile, query).annotate(found)
                if explain
                else found
            )

        steps = _steps_of(query) + _STEPS_AN_ITEM * profile.event_count
        if query.rank_by == "rating":
            # Bounds spare most of the trained items, and none of the others.
            trained = loaded.new_items.trained_count
            steps += trained // 32 + len(query.allowed) - trained
        return Search(run, query, steps + (query.k * steps_to_explain(profile) if explain else 0))

    def _together(self, loaded: LoadedModel, users: Keys, query: Query) -> Iterable[ItemList]:
        items, scores, ratings, are_personal = self.best_for_each(users, query)
        assert ratings is not None
        ratings = ratings if loaded.model.predicts_ratings else np.full(items.shape, None)
        sources = map(_SOURCES.__getitem__, are_personal.tolist())
        columns = self._catalogue.ids[items], self._catalogue.titles[items], scores, ratings
        rows: list[list[Any]] = [column.tolist() for column in columns]
        for at in np.flatnonzero(items[:, -1] < 0).tolist():
            for column in rows:
                del column[at][np.count_nonzero(items[at] >= 0) :]
        return map(ItemList, *rows, sources)

    def _in_tiers(self, found: dict[ListSource, tiers.Tier], query: Query, steps: int = 0) -> Search:
        """Fill a list from each tier in turn, and last from the popular items."""
        if self._loaded:
            found["popular"] = partial(tiers.most_popular, self._loaded, query)

        def run() -> ItemList:
            page = self._page(partial(tiers.stacked, list(found.values()), query.allowed), query)
            listed, by_level = self._named(page, "popular" if self._loaded else "no_model"), list(found)[::-1]
            listed.sources = [by_level[int(score)] for score in listed.scores]
            listed.source = listed.sources[0] if listed else listed.source
            return listed

        return Search(run, query, steps + _steps_of(query))

    def _page(self, find: Callable[[int], Ranked], query: Query) -> Ranked:
        return self._loaded.model.fill_page(find, query) if self._loaded else fill_page(find, query, None)

    def _named(self, ranked: Ranked, source: ListSource, profile: Profile | None = None) -> ItemList:
        """Name the items, each with the rating that the person, or else an unknown user, would give it."""
        ids = self._catalogue.ids.take(ranked.items).tolist()
        if None in ids:
            # It was deleted during a search on a thread.
            return self._named(ranked.take(np.array(ids, np.bool_)), source, profile)
        ratings: list[float | None]
        if self._loaded is None:
            ratings = [self._scale.at(0.5)] * len(ids)
        elif not self._predictor.has_model:
            ratings = [None] * len(ids)
        elif ranked.ratings is not None:
            ratings = ranked.ratings.tolist()
        else:
            ratings = self._predictor.estimate(profile or self._loaded.default_user, ranked.items)[
                :, 0
            ].tolist()
        titles = self._catalogue.titles.take(ranked.items).tolist()
        return ItemList(ids, titles, ranked.scores.tolist(), ratings, source)

    def _key_of(self, item: str) -> int | None:
        """Return the item's key, if the caller may know that there is such an item."""
        key = self._catalogue.keys.get(item)
        return None if key is None or (self._public and not self._public.exists.item(key)) else key

    def _keys_of(self, items: Iterable[str]) -> Keys:
        return np.array([key for key in map(self._key_of, items) if key is not None], np.int32)


def _without_model() -> ItemList:
    return ItemList([], [], [], [], "no_model")


def _is_plain(query: Query) -> bool:
    """Whether the page is simply the best k items."""
    return query.groups is None and not (query.offset or query.diversity)


def _any_personal(reasons: np.ndarray) -> bool:
    return bool((reasons < BY_TREND).any())


def _steps_of(query: Query, entries: int | None = None) -> int:
    """Estimate the least work for a list, which by default goes to the end of the page."""
    entries = query.offset + query.k if entries is None else entries
    return entries * (_STEPS_A_DIVERSE_ENTRY if query.diversity else STEPS_AN_ENTRY)


def _ordered(
    model: Model, scorer: Scorer, profile: Profile, keys: Keys, query: Query
) -> tuple[Ranked, np.ndarray, float]:
    """Return the query's page of the rising keys, its reasons, and the lowest score of all that qualify."""
    barred = np.concatenate(
        (profile.history.dismissed, NO_KEYS if query.include_rated else profile.history.items)
    )
    allowed = query.allowed.copy()
    allowed[barred[barred < len(allowed)]] = False
    keys = keys[allowed[keys]]
    scores, reasons = model.score(scorer, profile, keys, query)
    order = np.argsort(-scores, kind="stable")
    page = model.fill_page(lambda size: Ranked(keys[order[:size]], scores[order[:size]]), query)
    return page, reasons[keys.searchsorted(page.items)], scores.min(initial=np.inf).item()
