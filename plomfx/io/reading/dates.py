"""Dates as the day numbers of spreadsheets, and times as seconds."""

import pandas as pd

_EPOCH = pd.Timestamp("1899-12-30", tz="UTC")
_CLOCK = r"(?:,?[T ]\s*\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?:Z|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLEAR = (
    rf"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[- ]{_MONTH}[- ](?:\d\d|\d{{4}})"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}"
)
_YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_CLOCK}"
# Without hours, only 01:30.5 is clear: 1:30 may be a ratio, and 12:30 the time of day.
_TIME = r"(-?)(?:(\d+):|(?=\d\d:\d\d[.,]))([0-5]\d):([0-5]\d(?:[.,]\d+)?)"
_AS_DAYS = "are read as day numbers, as in a spreadsheet: 1 January 2024 is 45292"
_ADVICE = "so they are read as text; write them as 2024-01-31"


def read_dates(cells: pd.Series) -> tuple[pd.Series | None, str]:
    """Return the numbers for cells indexed by row, if they are dates or times, and how they read.

    Dates that could be read in two ways stay text, with the reason.
    """
    start = cells.iloc[:50].str.strip()
    if start.empty or start.str.fullmatch(f"{_CLEAR}|{_YEAR_LAST}|{_TIME}").mean() <= 1 / 2:
        return None, ""
    cells = cells.str.strip()
    if cells.str.fullmatch(_TIME).all():
        parts = cells.str.replace(",", ".").str.extract(_TIME)
        seconds = parts[[1, 2, 3]].astype(float).fillna(0) @ [3600, 60, 1]
        return seconds.mask(parts[0] == "-", -seconds), "times are read as seconds"
    is_date, day_first, order = cells.str.fullmatch(_CLEAR), False, "dates"
    if is_date.mean() <= 1 / 2 and (is_date := cells.str.fullmatch(_YEAR_LAST)).all():
        parts = cells.str.extract(r"(\d+)(.)(\d+)")
        first, second = (parts[k].astype(int).max() > 12 for k in (0, 2))
        # Nobody writes the month first with points.
        day_first = bool(first or (parts[1] == ".").all())
        if day_first == second:
            return None, f"the dates may begin with the day or with the month, {_ADVICE}"
        order = f"dates begin with the {'day' if day_first else 'month'}, and"
    if is_date.all():
        dates = pd.to_datetime(cells, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
        if (is_date := dates.notna()).all():
            if _may_begin_with_year(cells, dates):
                return None, f"the dates may begin with the year or end with it, {_ADVICE}"
            return (dates - _EPOCH) / pd.Timedelta(days=1), f"{order} {_AS_DAYS}"
    row = is_date.idxmin()
    return None, f"row {row} holds {cells[row]!r} among dates or times, {_ADVICE}"


def _may_begin_with_year(cells: pd.Series, dates: pd.Series) -> bool:
    """Whether cells such as 24/01/15 lie closer together with the year first than as ``dates``."""
    parts = cells.str.extract(r"^(\d\d)\D(\d\d?)\D(\d\d)(?!\d)")
    if parts.isna().any(axis=None):
        return False
    others = pd.to_datetime(
        parts[0].str.cat(parts[[1, 2]], "-"), format="%y-%m-%d", errors="coerce"
    )
    span = (dates.max().normalize() - dates.min().normalize()).days
    return bool(others.notna().all() and (others.max() - others.min()).days < span)
