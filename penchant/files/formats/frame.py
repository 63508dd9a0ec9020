"""A data frame of pandas, Polars or Arrow. None of them is imported: whoever has a frame has its library."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from numbers import Number
from typing import Any

import duckdb
import numpy as np

from penchant.errors import PenchantError
from penchant.files.formats.structured import (
    COMPOUND,
    column_types,
    define_records,
    is_compound,
    python_cell,
    typed_cell,
)
from penchant.files.options import Source
from penchant.files.workspace import Workspace

# The first that fits a value is its family. Values of one family may share a column.
_FAMILIES: dict[str, Any] = {
    "text": str,
    "truth values": (bool, np.bool_),
    "lists or objects": COMPOUND,
    "numbers": Number,
    "times": (date, np.datetime64),
    "other objects": object,
}
# Arrow has no type for these, or DuckDB refuses the form that Polars gives it.
_ODD_POLARS_TYPES = ("Object", "Null", "Int128", "Float16")
_MAKE_ONE = 'Make one, as with pandas.DataFrame(data, columns=["user", "item", ...])'
# From here on, a float no longer tells one whole number from the next.
_EXACT_BELOW = {"DOUBLE": 2**53, "FLOAT": 2**24}


class Frame:
    """Its columns' names are known at once. Only the columns that are used are then read, by `load`."""

    def __init__(self, data: Any) -> None:
        if _is(data, "pandas", "DataFrame", "Series"):
            data = data.to_frame() if data.ndim == 1 else data
            columns = [(name, data.iloc[:, at]) for at, name in enumerate(data.columns)]
            levels = [(at, name) for at, name in enumerate(data.index.names) if name is not None]
            taken = list(data.columns)
            columns += [(name, data.index.get_level_values(at)) for at, name in levels if name not in taken]
            self._assemble = self._from_pandas
        elif _is(data, "polars", "DataFrame", "LazyFrame"):
            data = data.collect() if _is(data, "polars", "LazyFrame") else data
            columns = [(column.name, column) for column in data.get_columns()]
            self._assemble = self._from_polars
        elif _is(data, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
            data = data.read_all() if _is(data, "pyarrow", "RecordBatchReader") else data
            columns = list(zip(data.schema.names, data.columns, strict=True))
            self._assemble = self._from_arrow
        else:
            is_path = isinstance(data, str) or hasattr(data, "__fspath__")
            remedy = "Read the file first, as with pandas.read_csv(path)" if is_path else _MAKE_ONE
            raise PenchantError(
                f"It must be a data frame of pandas, Polars or Arrow, not {type(data).__name__}. {remedy}."
            )
        if not columns:
            raise PenchantError("The frame has no columns.")
        names = [name_of(name) for name, _ in columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise PenchantError(f"Several columns are named {repeated[0]!r}. Rename them, or keep only one.")
        self.source = Source("a data frame", names, place="row", exact=True)
        self.columns = [column for _, column in columns]
        self._compound: set[int] = set()

    def load(self, workspace: Workspace, used: Collection[int], ids: Mapping[str, int]) -> Source:
        """Define `records`, with rows numbered from 0. `ids` gives the positions of the user and the item."""
        try:
            workspace.database.register("frame", self._assemble(sorted(used)))
            workspace.run("CREATE TABLE typed AS FROM frame")
        except (duckdb.DataError, duckdb.NotSupportedError, duckdb.ProgrammingError) as error:
            cause = str(error).partition("\n")[0]
            raise PenchantError(
                f"One of the columns {self.source.listing(sorted(used))} cannot be read: {cause}. "
                "Convert it to plain text, numbers or times."
            ) from None
        types = {int(name[1:]): kind for name, kind in column_types(workspace, "typed").items()}
        # A column that is not read is not known to be empty, so no row passes for a blank one on its account.
        cells = [typed_cell(f"c{at}", types[at]) if at in types else "'?'" for at in range(len(self.columns))]
        flaws = [_rounded(role, f"c{at}", types[at]) for role, at in ids.items()]
        define_records(workspace, cells, f"coalesce({', '.join(flaws)})", "typed", "rowid")
        compound = self._compound | {at for at, kind in types.items() if is_compound(kind)}
        return replace(self.source, compound=frozenset(compound))

    def _from_pandas(self, used: Sequence[int]) -> object:
        pandas = sys.modules["pandas"]

        def readable(at: int) -> object:
            column = pandas.Series(self.columns[at]).reset_index(drop=True)
            if isinstance(column.dtype, pandas.CategoricalDtype):
                column = column.astype(object if column.hasnans else column.dtype.categories.dtype)
            is_exotic = isinstance(column.dtype, pandas.SparseDtype | pandas.ArrowDtype)
            if column.dtype.kind in "biufM" and not is_exotic:
                return column
            # DuckDB would guess the type of objects from a sample, and turn the rest into that.
            objects = np.where(column.isna(), None, column.to_numpy(object))
            return pandas.Series(self._texts(at, objects), dtype=object)

        return pandas.DataFrame({f"c{at}": readable(at) for at in used})

    def _from_polars(self, used: Sequence[int]) -> object:
        polars = sys.modules["polars"]

        def readable(at: int) -> object:
            column = self.columns[at]
            if any(name in str(column.dtype) for name in _ODD_POLARS_TYPES):
                return polars.Series(self._texts(at, column.to_list()), dtype=polars.String)
            return column

        return _ArrowStream(polars.DataFrame({f"c{at}": readable(at) for at in used}))

    def _from_arrow(self, used: Sequence[int]) -> object:
        return _ArrowStream(sys.modules["pyarrow"].table({f"c{at}": self.columns[at] for at in used}))

    def _texts(self, at: int, values: Sequence[object]) -> Sequence[object]:
        """Turn a column of Python's objects, where None is a missing one, into cells."""
        types = set(map(type, values)) - {type(None)}
        if types <= {str}:
            return values
        families = {kind: next(n for n, of in _FAMILIES.items() if issubclass(kind, of)) for kind in types}
        if len(set(families.values())) > 1:
            firsts: dict[str, str] = {}
            for row, value in enumerate(values):
                if value is not None and (family := families[type(value)]) not in firsts:
                    firsts[family] = f"{family} (row {row}: {value!r:.40})"
            raise PenchantError(
                f"The column {self.source.label(at)} mixes {' and '.join(firsts.values())}. "
                'Give it one type, as with astype("string").'
            )
        if any(issubclass(kind, COMPOUND) for kind in types):
            self._compound.add(at)
        try:
            return values if types == {bytes} else list(map(python_cell, values))
        except TypeError as error:
            raise PenchantError(f"The column {self.source.label(at)} cannot be read: {error}.") from None


class _ArrowStream:
    """Shows DuckDB only Arrow's C interface. Given a Polars frame itself, it would need pyarrow."""

    def __init__(self, data: Any) -> None:
        self.__arrow_c_stream__ = data.__arrow_c_stream__


def name_of(label: object) -> str:
    """A pandas label may be anything, and is a tuple where the columns have several levels."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _rounded(role: str, column: str, kind: str) -> str:
    if kind not in _EXACT_BELOW:
        return "NULL::VARCHAR"
    return f"""CASE WHEN abs({column}) >= {_EXACT_BELOW[kind]} AND NOT isnan({column})
        THEN 'the {role} ' || {column} || ' is too large for a float; load ids as integers or text' END"""


def _is(data: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in classes))
