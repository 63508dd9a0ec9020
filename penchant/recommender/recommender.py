"""The one place where questions are answered: for the library, the routes, export and evaluation.

The methods take ids and do their work at once. A server, which has to share its time and reads histories from
a database, calls the same `predictor` and `lists` that they call. Only `fit`, `save` and `load` do I/O, and
they import what they need when they run.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

import numpy as np

from penchant.errors import PenchantError
from penchant.items import Item, ItemColumns
from penchant.model.model import Model
from penchant.progress import ReportProgress
from penchant.recommender import arguments
from penchant.recommender.arguments import (
    Id,
    ListKeywords,
    PersonalKeywords,
    Time,
    id_of,
    ids_of,
    is_many,
    time_of,
)
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.in_memory import Contents, Event, Journal
from penchant.recommender.lists import ROWS_A_TASK, ListOptions, Lists
from penchant.recommender.loaded_model import LoadedModel, News, Person
from penchant.recommender.predictor import Predictor
from penchant.recommender.public import PublicCatalogue
from penchant.recommender.results import Explanation, ItemList, ItemLists, Prediction, Predictions
from penchant.recommender.steps import finish
from penchant.recommender.users import UserChanges, UserDirectory
from penchant.scale import Scale
from penchant.system import usable_processors
from penchant.times import now

if TYPE_CHECKING:
    from penchant.files.frames import FrameOptions


class Recommender:
    """Predicts ratings and makes lists. Get one from `Recommender.fit` or `Recommender.load`.

    model = Recommender.fit(ratings, items=catalogue)
    model.predict("ann", "dune").rating
    [one.item for one in model.recommend("ann", k=10, category="sf")]
    """

    def __new__(cls, *parts: object, **_: object) -> Self:
        # Other libraries make a model from its settings, and fit it afterwards.
        if not parts or not isinstance(parts[0], UserDirectory):
            raise TypeError("A Recommender comes from its data: call Recommender.fit(ratings).")
        return super().__new__(cls)

    def __init__(
        self,
        users: UserDirectory,
        catalogue: Catalogue,
        scale: Scale,
        loaded: LoadedModel | None,
        public: PublicCatalogue | None = None,
    ) -> None:
        """Answer from users and items that the caller keeps up to date, as the service does."""
        self.users, self.catalogue, self.scale, self.loaded = users, catalogue, scale, loaded
        self.public = public
        self.predictor = Predictor(catalogue, scale, loaded)
        self.lists = Lists(catalogue, scale, loaded, public, self.predictor)
        # How the model and the baselines did on ratings that `fit` held out.
        self.metrics: dict[str, dict[str, float]] = {}
        self._pair_names, self._journal = ["user", "item"], Journal([])

    @classmethod
    def fit(
        cls,
        ratings: object = None,
        items: object = None,
        seen: object = None,
        *,
        algorithm: str = "auto",
        preset: str = "default",
        seed: int = 0,
        hyperparameters: Mapping[str, object] | None = None,
        threads: int | None = None,
        progress: bool | ReportProgress = True,
        **columns: Unpack["FrameOptions"],
    ) -> Self:
        """Return a new Recommender for a pandas, Polars or Arrow frame of users, items and ratings.

        `items` is the catalogue, and `seen` has what users bought or read without rating it, which is enough
        for lists. Columns are found by their names, or given as in `user="customer_id"`. `scale=(1, 10)`
        gives the scale, and `attributes=[...]` the catalogue's columns for `where`. One seed always gives the
        same model.
        """
        from penchant.library import fitting
        from penchant.trainer.options import TrainingOptions, TrainingRequest

        given = arguments.checked(dict[str, Any], hyperparameters or {}, "hyperparameters")
        options = TrainingOptions(algorithm, preset, {name: str(value) for name, value in given.items()})
        request = TrainingRequest(options, arguments.checked(arguments.Seed, seed, "seed"))
        count = (
            usable_processors() if threads is None else arguments.checked(arguments.Count, threads, "threads")
        )
        progress = arguments.checked(arguments.Progress, progress, "progress")
        return cls._with(fitting.fit((ratings, items, seen), columns, request, count, progress))

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read what `save` wrote. Every byte is checked, and none is run as code."""
        from penchant.library import saving

        return cls._with(saving.load(Path(folder).expanduser()))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model, the catalogue and all events to a folder, in place of an earlier save there."""
        from penchant.library import saving

        saving.save(Path(folder).expanduser(), self._contents())

    @classmethod
    def of(cls, model: Model, items: Iterable[ItemColumns], user_ids: Sequence[str] = ()) -> Self:
        """Serve a model from memory alone. The ids of users are by key."""
        catalogue, loaded = Catalogue(), LoadedModel(model)
        for page in items:
            catalogue.update(max(len(catalogue), int(page.keys[-1]) + 1), page)
        loaded.follow(catalogue, model.scale, News())
        finish(catalogue.by_term.catch_up())
        recommender = cls(UserDirectory(), catalogue, model.scale, loaded)
        recommender.users.apply(UserChanges.of(range(len(user_ids)), user_ids, 0))
        recommender._journal = Journal(list(user_ids))
        return recommender

    @classmethod
    def _with(cls, contents: Contents) -> Self:
        recommender = cls.of(contents.model, [ItemColumns.of_items(contents.items)], contents.user_ids)
        recommender.metrics, recommender._pair_names = contents.metrics, contents.pair_names
        recommender._take_in(contents.events)
        return recommender

    @overload
    def predict(self, user: Id, item: Id, *, at: Time = None) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(
        self, user: Id | Iterable[Id], item: Id | Iterable[Id], *, at: Time = None
    ) -> Predictions: ...
    @overload
    def predict(self, pairs: object, /, *, at: Time = None) -> Predictions: ...
    def predict(self, user: Any, item: Any = ..., *, at: Time = None) -> Prediction | Predictions:
        """Return the rating that the user would give the item. For unknown ids, `source` names the fallback.

        With several users and as many items, predict each pair. One user or item goes with each of several.
        A frame alone is read as pairs, from the columns that `fit` used.
        """
        # No predicted rating depends on the time yet. A bad one is refused all the same, as in the routes.
        time_of(at)
        if item is ...:
            from penchant.files.frames import pair_columns

            user, item = pair_columns(user, self._pair_names)
        if not (is_many(user) or is_many(item)):
            user = id_of(user, "user")
            return self.predictor.predict(user, self._person(user), id_of(item, "item"))
        users, items = ids_of(user, "user"), ids_of(item, "item")
        users, items = (
            users * (1 if is_many(user) else len(items)),
            items * (1 if is_many(item) else len(users)),
        )
        if len(users) != len(items):
            raise PenchantError(
                f"Pairs need as many users as items, and got {len(users):,} and {len(items):,}."
            )
        people = {one: self._person(one) for one in dict.fromkeys(users)}
        return self.predictor.predict_many(users, [people[one] for one in users], items)

    @overload
    def recommend(self, user: Id, k: int = 10, **options: Unpack[PersonalKeywords]) -> ItemList: ...  # type: ignore[overload-overlap]
    @overload
    def recommend(
        self, user: Iterable[Id], k: int = 10, **options: Unpack[PersonalKeywords]
    ) -> ItemLists: ...
    def recommend(self, user: Any, k: int = 10, **options: Unpack[PersonalKeywords]) -> ItemList | ItemLists:
        """Return what to show the user next, or each of several users. An unknown one gets popular items.

        The options are `offset`, `category`, `require_category`, `exclude_category`, `exclude`, `where`,
        `one_per_group`, `diversity`, `at`, `rank_by`, `include_rated` and `explain`.
        """
        asked = self._options(k, options, PersonalKeywords)
        if not is_many(user):
            return finish(self.lists.for_user(self._person(id_of(user, "user")), asked)).run()
        users, query = list(dict.fromkeys(ids_of(user, "user"))), finish(self.lists.personal_query(asked))
        people, size = [self._person(one) for one in users], max(ROWS_A_TASK // asked.k, 1)
        parts = (people[start : start + size] for start in range(0, len(people), size))
        with ThreadPoolExecutor(usable_processors()) as pool:
            found = pool.map(lambda part: self.lists.for_many(part, query, asked.explain), parts)
            return ItemLists(zip(users, chain.from_iterable(found), strict=True))

    def rank(
        self, user: Id, items: Iterable[Id], k: int | None = None, **options: Unpack[PersonalKeywords]
    ) -> ItemList:
        """Return your own candidates in the user's order. Unknown items come last."""
        person, given, known = self._person(id_of(user, "user")), ids_of(items, "item"), self.catalogue.keys
        asked = self._options(len(given) + 1 if k is None else k, options, PersonalKeywords, len(given))
        return finish(self.lists.among(person, given, lambda item: item not in known, asked)).run()

    def similar(self, item: Id, k: int = 10, **options: Unpack[ListKeywords]) -> ItemList:
        """Return items that the same people chose, then those described alike, then popular ones."""
        asked = self._options(k, options, ListKeywords)
        return finish(self.lists.similar(id_of(item, "item"), asked)).run()

    def explain(self, user: Id, item: Id, limit: int = 10, *, at: Time = None) -> Explanation:
        """Return the prediction, with up to `limit` of the user's own items that move it most."""
        user, limit = id_of(user, "user"), arguments.checked(arguments.Count, limit, "limit")
        return finish(
            self.lists.explanation(user, self._person(user), id_of(item, "item"), limit, time_of(at))
        )()

    def rate(self, user: Id, item: Id, rating: float, *, at: Time = None) -> None:
        """Take in a rating, which counts in the next answer. The user and the item may be new."""
        if (rating := arguments.checked(float, rating, "rating")) not in self.scale:
            raise PenchantError(f"The rating {rating:g} is outside the scale {self.scale}.")
        self._add(id_of(user, "user"), id_of(item, "item"), rating, time_of(at))

    def see(self, user: Id, item: Id, *, at: Time = None) -> None:
        """Take in that the user bought or read the item, which counts in the next answer."""
        self._add(id_of(user, "user"), id_of(item, "item"), None, time_of(at))

    @property
    def user_ids(self) -> list[str]:
        """Every user, in the order of their arrival."""
        return list(self._journal.user_ids)

    @property
    def item_ids(self) -> list[str]:
        """Every item, in the order of their arrival."""
        return self.catalogue.ids[self.catalogue.exists].tolist()  # type: ignore[no-any-return]

    def person(self, user: int | None) -> Person | None:
        """Return the user of this key as they are now, or None if their history has to be folded in first."""
        if user is None or self.loaded is None:
            return -1
        revision = self.users.revision(user)
        return user if revision <= self.loaded.revision else self.loaded.recall(user, revision)

    def __repr__(self) -> str:
        sizes = f"{len(self._journal.user_ids):,} users, {len(self.catalogue):,} items"
        return f"<Recommender: {sizes}, ratings {self.scale}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Ids are looked up by hashes that differ in each process.
        return self._with, (self._contents(),)

    def _add(self, user: str, item: str, rating: float | None, at: int | None) -> None:
        journal, time = self._journal, now()
        if (who := self.users.key(user)) is None:
            who = len(journal.user_ids)
            journal.user_ids.append(user)
        if (what := self.catalogue.keys.get(item)) is None:
            what = len(self.catalogue)
            self.catalogue.update(what + 1, ItemColumns.of_items([Item.blank(what, item, time)]))
        # Calls within one millisecond keep their order.
        at = journal.after_last(who, time) if at is None or at > time else at
        self._take_in([(who, what, rating, at)])

    def _take_in(self, events: Sequence[Event]) -> None:
        journal, loaded = self._journal, self.loaded
        assert loaded
        for user, item, rating, at in events:
            # As in the store, a seen event does not undo a dismissal.
            counts = rating is not None or item not in loaded.model.profile(user).history.dismissed
            journal.add(user, item, np.nan if rating is None else rating, at, counts)
        users, items = sorted({event[0] for event in events}), sorted({event[1] for event in events})
        self.users.apply(UserChanges.of(users, [journal.user_ids[user] for user in users], journal.revision))
        touched = np.array(items, np.int32)
        evidence = loaded.new_items.gather(journal.ratings_of, touched, np.ones(len(items), np.uint8))
        loaded.follow(
            self.catalogue, self.scale, News(evidence, *loaded.popularity.gather(journal.events_of, touched))
        )

    def _contents(self) -> Contents:
        assert self.loaded
        items = list(map(self.catalogue.item, range(len(self.catalogue))))
        return Contents(
            self.loaded.model, self.metrics, self._pair_names, self.user_ids, items, list(self._journal)
        )

    def _options(self, k: int, keywords: ListKeywords, allowed: type, more_items: int = 0) -> ListOptions:
        options = arguments.list_options(k, keywords, allowed, len(self.catalogue) + more_items)
        for name, _, _ in options.filter.conditions:
            if not finish(self.catalogue.has_attribute(name)):
                raise PenchantError(f"No item has the attribute {name!r}. Name it in fit(attributes=[...]).")
        return options

    def _person(self, user: str) -> Person:
        key = self.users.key(user)
        if (person := self.person(key)) is None:
            assert self.loaded
            assert key is not None
            model = self.loaded.model
            person = model.fold_in(self._journal.history(key, model.profile(key).history))
            self.loaded.remember(key, self.users.revision(key), person)
        return person
