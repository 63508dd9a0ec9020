"""The library's input: data frames, read as `penchant import` reads files into an empty installation."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np

from penchant import times
from penchant.errors import PenchantError, refuse_unknown
from penchant.files import catalogue, events, rejects
from penchant.files.columns import NAMES, UNNAMED, choose_columns
from penchant.files.formats.frame import Frame, name_of
from penchant.files.formats.structured import python_cell
from penchant.files.options import ReadOptions, Source, Subject, Wording
from penchant.files.workspace import Workspace, open_workspace
from penchant.interactions import Interactions, Kind
from penchant.items import Edit
from penchant.scale import DEFAULT_SCALE, Scale

# A column's name, or None for no column. Where the frames differ: {"ratings": ..., "seen": ..., "items": ...}
Column: TypeAlias = Hashable | Mapping[str, Hashable]


class FrameOptions(TypedDict, total=False):
    """What cannot be found from the frames themselves. Each is named after an option of `penchant import`."""

    user: Column
    item: Column
    rating: Column
    time: Column
    dismissed: Column
    title: Column
    categories: Column
    group: Column
    hidden: Column
    attributes: Sequence[Hashable]  # the catalogue's columns that are kept for filters
    category_separator: str | None
    scale: tuple[float, float] | str | Scale | None
    unrated: Sequence[object]  # values that stand for no rating, and whose rows are dropped
    day_first: bool | None
    timezone: str  # of times that name none


@dataclass(frozen=True, slots=True)
class Frames:
    interactions: Interactions
    user_ids: list[str]  # by key
    item_ids: list[str]
    edits: list[Edit]  # one for each item of the catalogue
    pair_names: list[str]  # of the first frame's columns of users and of items


_WORDING = Wording(
    column='{role}="..."',
    no_column="{role}=None",
    naming="Name each",
    any_scale="scale=(low, high), such as scale=(1, 5)",
    scale="scale=({low:g}, {high:g})",
    unrated="unrated=[{value}]",
    timezone="timezone={name!r}",
    day_first="day_first=True",
    month_first="day_first=False",
    separator="category_separator=",
    if_matrix="melt it into a row for each rating",
    if_unrated="A catalogue goes in items=, and events without ratings in seen=.",
    if_bad_rows="Correct or drop those rows, which are counted from 0.",
    if_wrong_scale="give the right one as scale=(low, high), such as scale=(1, 5)",
    nothing_done="",
)
_PAIR = "user", "item"
# What each library calls columns that were given no names.
_NUMBERED = re.compile(r"(column_|f)?\d")


def read_frames(
    ratings: object, items: object = None, seen: object = None, **options: Unpack[FrameOptions]
) -> Frames:
    """Keys are given out in order of first appearance: in `ratings`, then in `seen`, then in `items`."""
    refuse_unknown(options, FrameOptions)
    scale = _scale(options.get("scale"))
    given: dict[Subject, object] = {"ratings": ratings, "seen": seen, "items": items}
    frames: dict[Subject, Frame] = {}
    for subject, data in given.items():
        if data is not None or (subject == "ratings" and seen is None):
            with _about(subject):
                frames[subject] = Frame(data)
    chosen = _read_options(frames, options)
    user_keys: dict[str, int] = {}
    item_keys: dict[str, int] = {}
    parts: list[Sequence[np.ndarray]] = []
    edits: list[Edit] = []
    for subject, frame in frames.items():
        with _about(subject), open_workspace() as workspace:
            source = _load(workspace, frame, chosen[subject])
            if subject == "items":
                catalogue.check_items(workspace, source, chosen[subject])
                _refuse_bad(workspace, source)
                edits = list(catalogue.keep_last(workspace)[0])
                _give_keys(item_keys, [edit.id for edit in edits])
                continue
            events.gather_entries(workspace, source, chosen[subject])
            scale = events.check_entries(workspace, source, chosen[subject], scale)
            _refuse_bad(workspace, source)
            rows, _ = events.keep_newest(workspace, subject == "ratings", times.now(), lambda *_: None)
            if not rows.count and not parts and (subject == "seen" or seen is None):
                what = "seen events" if subject == "seen" else subject
                raise PenchantError(f"The frame has no {what}, and a model needs some to learn from.")
            users, things = _give_keys(user_keys, rows.users), _give_keys(item_keys, rows.items)
            if columns := [np.concatenate(column) for column in zip(*rows.batches, strict=True)]:
                columns[:2] = users[columns[0]], things[columns[1]]
                parts.append(
                    _ratings(scale or DEFAULT_SCALE, *columns) if subject == "ratings" else _seen(*columns)
                )
    interactions = Interactions.of(
        *map(np.concatenate, zip(*parts, strict=True)),
        scale=scale or DEFAULT_SCALE,
        user_count=len(user_keys),
        item_count=len(item_keys),
    )
    first = next(iter(frames))
    source = frames[first].source
    found = choose_columns(source, chosen[first])
    names = [source.names[found[role]] for role in _PAIR]
    return Frames(interactions, list(user_keys), list(item_keys), edits, names)


def pair_columns(pairs: object, as_fitted: Sequence[str]) -> tuple[Any, Any]:
    """Return a frame's columns of users and of items: those with the given names, or else the usual ones."""
    with _about("pairs"):
        frame = Frame(pairs)
        named = dict(zip(_PAIR, as_fitted, strict=True)) if {*as_fitted} <= {*frame.source.names} else {}
        wording = replace(_WORDING, naming="Pass the two columns", column="predict(frame[...], frame[...])")
        options = ReadOptions("seen", columns=named | {"time": "none", "dismissed": "none"}, wording=wording)
        found = choose_columns(frame.source, options)
    return frame.columns[found["user"]], frame.columns[found["item"]]


def _read_options(frames: Mapping[Subject, Frame], options: Mapping[str, Any]) -> dict[Subject, ReadOptions]:
    columns: dict[Subject, dict[str, str]] = {subject: {} for subject in frames}
    for role in {role for roles in NAMES.values() for role in roles} - {"attributes"}:
        if role in options:
            for subject, name in _columns_for(role, options[role], frames).items():
                columns[subject][role] = name
    attributes = [name_of(name) for name in _listed(options.get("attributes"))]
    if attributes and "items" not in frames:
        raise PenchantError("attributes= names columns of the catalogue. Pass that as items=.")
    for name in attributes:
        _require_column("attributes", name, "items", frames["items"])
    common = ReadOptions(
        unrated=[python_cell(value) for value in _listed(options.get("unrated"))],
        day_first=options.get("day_first"),
        timezone=str(options.get("timezone") or "UTC"),
        attributes=attributes,
        category_separator=str(options.get("category_separator") or "") or None,
        wording=_WORDING,
    )
    chosen = {}
    for subject, frame in frames.items():
        names, own = frame.source.names, columns[subject]
        if _is_numbered(frame):
            usual = zip(UNNAMED[subject].get(len(names), ()), names, strict=False)
            own = {role: name for role, name in usual if name not in own.values()} | own
        wording = _WORDING
        if subject != next(iter(frames)):
            wording = replace(wording, column='{role}={{"' + subject + '": "..."}}')
        chosen[subject] = replace(common, subject=subject, columns=own, wording=wording)
    return chosen


def _columns_for(role: str, given: Any, frames: Mapping[Subject, Frame]) -> dict[Subject, str]:
    """A plain name is for the first frame that has the role. The others follow if they have such a column."""
    having = [subject for subject in frames if role in NAMES[subject]]
    if not isinstance(given, Mapping):
        if not having and given is not None:
            owner = next(subject for subject in NAMES if role in NAMES[subject])
            raise PenchantError(f"{role}= names a column of {owner}=, which was not passed.")
        # When an item was added is another matter than when it was rated.
        others = [subject for subject in having[1:] if (role, subject) != ("time", "items")]
        alike = [one for one in others if given is None or name_of(given) in frames[one].source.names]
        given = dict.fromkeys([*having[:1], *alike], given)
    if strange := [subject for subject in given if subject not in having]:
        raise PenchantError(f"{role}= can name columns of {' and '.join(having)}, but not of {strange[0]!r}.")
    names = {subject: given[subject] for subject in having if subject in given}
    return {
        subject: "none" if name is None else _require_column(role, name_of(name), subject, frames[subject])
        for subject, name in names.items()
    }


def _require_column(option: str, name: str, subject: Subject, frame: Frame) -> str:
    if name not in frame.source.names:
        raise PenchantError(
            f"{option}= names {name!r}, but the frame has no such column. It has {frame.source.listing()}."
        )
    return name


def _is_numbered(frame: Frame) -> bool:
    return all(map(_NUMBERED.fullmatch, frame.source.names))


def _listed(values: Any) -> list[Any]:
    """One value stands for a list of one. A string must not be taken letter by letter."""
    return [] if values is None else [values] if np.isscalar(values) else list(values)


def _scale(given: Any) -> Scale | None:
    if given is None or isinstance(given, Scale):
        return given
    try:
        return Scale.parse(given if isinstance(given, str) else "..".join(str(float(end)) for end in given))
    except (PenchantError, TypeError, ValueError):
        raise PenchantError(
            f"scale={given!r} is not a rating scale. Give the lowest rating and the highest, as in "
            "scale=(1, 5), each within a million of zero."
        ) from None


@contextmanager
def _about(argument: str) -> Iterator[None]:
    try:
        yield
    except PenchantError as error:
        raise PenchantError(f"In `{argument}`: {error}") from None


def _load(workspace: Workspace, frame: Frame, options: ReadOptions) -> Source:
    columns = choose_columns(frame.source, options)
    extra = map(frame.source.names.index, options.attributes if options.subject == "items" else ())
    ids = {role: at for role, at in columns.items() if role in _PAIR}
    return frame.load(workspace, {*columns.values(), *extra}, ids)


def _refuse_bad(workspace: Workspace, source: Source) -> None:
    if bad := rejects.count_bad(workspace):
        raise rejects.refusal(workspace, source, bad, _WORDING)


def _give_keys(keys: dict[str, int], ids: Sequence[str]) -> np.ndarray:
    return np.array([keys.setdefault(id, len(keys)) for id in ids], np.int32)


def _ratings(
    scale: Scale, users: np.ndarray, items: np.ndarray, values: np.ndarray, at: np.ndarray
) -> Sequence[np.ndarray]:
    values = np.round(values * scale.steps_a_point) / scale.steps_a_point
    return users, items, values, np.full(len(users), Kind.RATING, np.uint8), at


def _seen(
    users: np.ndarray, items: np.ndarray, dismissed: np.ndarray, at: np.ndarray
) -> Sequence[np.ndarray]:
    """A pair's dismissal comes right after its plain event, and outranks it."""
    counts = np.append((users[1:] != users[:-1]) | (items[1:] != items[:-1]), True)
    kinds = np.where(dismissed, Kind.DISMISSAL, Kind.SEEN).astype(np.uint8)
    return [column[counts] for column in (users, items, np.full(len(users), np.nan), kinds, at)]
