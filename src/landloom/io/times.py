"""Dates and times as cameras, services and spreadsheets write them."""

import pandas as pd

from landloom.core.errors import InputError, listed

# Unix time, and a spreadsheet's serial days.
COUNTED_TIMES = (
    (r"\d{9,10}", "s", "unix"),
    (r"\d{12,13}", "ms", "unix"),
    (r"\d{5}(\.\d+)?", "D", "1899-12-30"),
)


def parse_times(texts: pd.Series, *, exact_in: str | None = None) -> pd.Series:
    """Times as the clock read where the photo was taken; NaT where there is none.

    Day and month are told apart by the column as a whole. With `exact_in`, the table's name, a date
    that is unreadable or could be either is an error.
    """
    text = texts.mask(texts.str.match(r"0000|[ :]+$")).str.replace(r"^(\d{4}):(\d\d):", r"\1-\2-", regex=True)
    text = text.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)$", r"\1", regex=True)
    times = pd.to_datetime(text, format="ISO8601", errors="coerce").astype("datetime64[us]")
    for digits, unit, origin in COUNTED_TIMES:
        if (stamps := text.str.fullmatch(digits) & times.isna()).any():
            counted = pd.to_datetime(text[stamps].astype(float), unit=unit, origin=origin)
            times[stamps] = counted.dt.round("s")
    if (rest := text[times.isna()].dropna()).empty:
        return times
    first, second = (rest.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-]")[i].astype(float) for i in (0, 1))
    day_first = bool((first > 12).any() or rest.str.match(r"\d\d?\.").any())
    if (
        exact_in
        and not day_first
        and not (second > 12).any()
        and (either := (first - second).abs() > 0).any()
    ):
        raise InputError(
            f"{exact_in}: {rest[either].iloc[0]!r} could be day or month first. Write YYYY-MM-DD."
        )
    parsed = pd.to_datetime(rest, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    if exact_in and parsed.isna().any():
        raise InputError(f"{exact_in}: {listed(rest[parsed.isna()], 3)} is not a date. Write YYYY-MM-DD.")
    return times.fillna(parsed.dt.tz_localize(None))
