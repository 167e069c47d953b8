"""Columns of x as users hold them: numbers, integers too long for a float, dates and durations."""

import datetime
import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from . import inputs

DAY = np.timedelta64(1, "D")
EXACT_INTEGERS = 2**53
#: Nanoseconds overflow beyond about this many days.
NANOSECOND_DAYS = 100_000


def is_pandas(values: Any, *kinds: str) -> bool:
    """Whoever passes a pandas object has imported pandas, so nobody else pays for it."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, tuple(getattr(pandas, kind) for kind in kinds))


def as_pandas(table: Any) -> Any:
    """Another library's data frame, such as Polars', as pandas'; anything else as it is."""
    if not hasattr(table, "columns") or is_pandas(table, "DataFrame"):
        return table
    import pandas

    return pandas.DataFrame({name: np.asarray(table[name]) for name in table.columns})


def numbers(values: Any, name: str) -> Array:
    """Floats, with NaN for anything that NumPy or pandas marks as missing."""
    if is_pandas(values, "Series", "Index"):
        values = values.to_numpy() if values.dtype == float else values.to_numpy(object, na_value=np.nan)
    return inputs.real_array(values, name)


def row_values(given: Any, name: str, count: int, table: str) -> Array:
    """One float for each of a table's rows."""
    values = numbers(given, name)
    if values.shape not in ((count,), (count, 1)):
        raise InputError(f"{table} has {count} rows, but {name} has shape {values.shape}")
    return values.ravel()


@dataclass(frozen=True)
class Axis:
    """Turns a column into floats. Times become days since `origin`; long integers, offsets from it."""

    origin: Any = None
    zone: Any = None

    @classmethod
    def of(cls, column: Any) -> Self:
        times, zone = _as_times(column)
        if times is not None:
            known = times[~np.isnat(times)]
            if not known.size:
                raise InputError("every x is missing")
            return cls(known.min() if times.dtype.kind == "M" else np.timedelta64(0, "s"), zone)
        integers = _as_integers(column)
        if (
            integers is not None
            and integers.count()
            and max(-int(integers.min()), integers.max()) > EXACT_INTEGERS
        ):
            return cls(int(integers.min()))
        return cls()

    @property
    def is_time(self) -> bool:
        return isinstance(self.origin, np.datetime64 | np.timedelta64)

    def offsets(self, column: Any) -> Array:
        if self.is_time:
            return self._days(column)
        if _as_times(column)[0] is not None:
            raise InputError("x holds dates or durations, but the curve was fitted to numbers")
        if self.origin is None:
            return numbers(column, "x")
        if (integers := _as_integers(column)) is None:
            return numbers(column, "x") - float(self.origin)
        # Each half is exact as a float, and no difference can overflow.
        high, low = (half.astype(float) for half in divmod(integers.filled(0), 2**32))
        offsets = (high - self.origin // 2**32) * 2**32 + (low - self.origin % 2**32)
        return np.where(np.ma.getmaskarray(integers), np.nan, offsets)

    def _days(self, column: Any) -> Array:
        times, zone = _as_times(column, text=True, local_zone=self.zone)
        if times is None or times.dtype.kind != self.origin.dtype.kind:
            kind = "dates" if isinstance(self.origin, np.datetime64) else "durations"
            raise InputError(f"the curve was fitted to {kind}, so new x must be {kind} too")
        if zone is not None and self.zone is None:
            raise InputError("x has a time zone, but the dates that the curve was fitted to have none")
        seconds = f"{times.dtype.kind}8[s]"
        rough = (times.astype(seconds) - self.origin.astype(seconds)) / DAY
        if np.any(np.abs(rough) > NANOSECOND_DAYS) or np.datetime_data(times.dtype)[0] in ("Y", "M"):
            return np.asarray(rough)
        return np.asarray((times - self.origin) / DAY)

    def restored(self, offsets: Array) -> Any:
        """Offsets as they are shown on a plot; dates with a zone in its local time."""
        if not isinstance(self.origin, np.datetime64):
            return offsets + self.origin if isinstance(self.origin, int) else offsets
        dates = self.origin.astype("M8[us]") + np.rint(offsets * 86_400e6).astype("m8[us]")
        if self.zone is None:
            return dates
        import pandas

        return pandas.DatetimeIndex(dates, tz="UTC").tz_convert(self.zone).tz_localize(None).to_numpy()


def _as_integers(column: Any) -> Any:
    """A masked array of 64-bit integers, if the column holds those."""
    if is_pandas(column, "Series", "Index"):
        if column.dtype.kind not in "iu":
            return None
        return np.ma.array(column.fillna(0).to_numpy(f"{column.dtype.kind}8"), mask=np.asarray(column.isna()))
    array = np.asanyarray(column)
    return np.ma.asarray(array) if array.dtype.kind in "iu" and array.itemsize == 8 else None


def _as_times(column: Any, *, text: bool = False, local_zone: Any = None) -> tuple[Array | None, Any]:
    """NumPy's dates or durations, in UTC if they have a zone, and that zone; None if these are no times."""
    if getattr(getattr(column, "dtype", None), "tz", None) is not None:
        return column.array.tz_convert(None).to_numpy(), column.dtype.tz
    array = np.asarray(column)
    if array.dtype.kind == "m" or (array.dtype.kind == "M" and local_zone is None):
        return array, None
    if array.dtype.kind not in "OUM":
        return None, None
    kinds = (datetime.date, datetime.timedelta, np.datetime64, *([str] if text else []))
    first = next((item for item in array.flat if isinstance(item, kinds) or is_pandas(item, "Period")), None)
    if first is None:
        return None, None
    import pandas

    flat, zone = array.ravel(), getattr(first, "tzinfo", None)
    try:
        if isinstance(first, datetime.timedelta):
            return pandas.to_timedelta(flat).to_numpy().reshape(array.shape), None
        if isinstance(first, pandas.Period):
            flat = pandas.PeriodIndex(flat).to_timestamp()
        dates = pandas.to_datetime(flat, utc=zone is not None)
        dates = dates.tz_localize(local_zone) if dates.tz is None else dates
    except (TypeError, ValueError) as error:
        raise InputError(f"x holds dates that cannot be read: {error}") from error
    utc = dates if dates.tz is None else dates.tz_convert(None)
    return utc.to_numpy().reshape(array.shape), zone or dates.tz
