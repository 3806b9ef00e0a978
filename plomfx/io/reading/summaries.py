"""Rows that hold statistics of the others, such as their mean, and are no specimens."""

import re
import warnings
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd

from plomfx.io.names import listed
from plomfx.io.reading.cells import GAP, WORD, form_of, pattern_of
from plomfx.io.reading.group_means import group_means
from plomfx.io.reading.numbers import Column
from plomfx.io.reading.statistics import agrees, is_beyond_chance, statistics_of

#: Hardly a specimen has one of these names.
_CLEAR = (
    r"(grand |sub-?)?totals?|totale|totaal|totalt|sum|summe|somme|suma|soma|somma|summa|gesamt|"
    r"gesamtergebnis|razem|итого|всего|сумма|合计|总计|合計|합계|"
    r"means?|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|medelvärde|średnia|"
    r"среднее|平均[值値]?|均值|평균|"
    r"st(an)?d(ard)?[. _]*(dev(iation)?|err(or)?)|st[. ]*dev(\.?[sp])?|standardabweichung|stabw|"
    r"[ée]cart[- ]type|desviaci[óo]n (est[áa]ndar|t[íi]pica)|desvio[- ]padr[ãa]o|"
    r"deviazione standard|standaard(afwijking|deviatie)|标准差|標準偏差|표준편차|"
    r"coef\w*\.? (of|de|di) varia\w*|varia\w*[ck]o[eë]ff\w*|变异系数|変動係数|"
    r"variance|varianz|count|anzahl"
)
#: These may as well be a level, a material or a person.
_POSSIBLE = (
    r"m[ée]dia(n[aeo]?)?|mittel|mw|ø|s\.?d|std|sem?|c\.?o?\.?v|rsd|var|σ|n|range|"
    r"m[iíaá][nx](imum|imo)?|25%|50%|75%"
)
_CLEAR_LABEL = re.compile(rf"({_CLEAR})( values?)?[.:]?( ?\(.*\))?", re.I)
_HAS_CLEAR_WORD = re.compile(rf"\b({_CLEAR}|sd|std)\b", re.I)
_LABEL = re.compile(rf"(.+[-_( ]|%)?({_CLEAR}|{_POSSIBLE})[.:]?([_() %].*)?", re.I)
#: A label alone tells a summary only beside this many specimens.
_LEAST_SPECIMENS = 5
_MOST_SUMMARIES, _MOST_FOLLOWERS = 12, 4
_MOST_LEVELS = 20


def is_summary_label(text: str) -> bool:
    return _CLEAR_LABEL.fullmatch(text.strip()) is not None


def without_summaries(columns: list[Column], notes: list[str]) -> list[Column]:
    """Leave out the rows that are statistics of the others, or are clearly labelled as such."""
    lines, labels = columns[0].lines, _labels(columns)
    values = [column.values for column in columns if _is_numeric(column)]
    if not values:
        return columns
    followers = _followers(columns, labels)
    labels |= followers
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        table = np.array(values).T
        checked = _checked(table, labels, [c.cells for c in columns if not _is_numeric(c)])
        checked |= _unlabelled(table, checked)
        checked |= group_means(columns, table, checked)
    counts, doubtful = Counter(labels.values()), set()
    # At either end, a clear label is enough, and so is any label next to a summary.
    for end in (range(len(lines) - 1, -1, -1), range(len(lines))):
        run = []
        for i in end[:_MOST_SUMMARIES]:
            if i not in checked and (i not in labels or counts[labels[i]] > 1):
                break
            run.append(i)
        is_sure = [i in checked or _is_clearly_labelled(columns, i) for i in run]
        if any(is_sure) and len(lines) - len(run) >= _LEAST_SPECIMENS:
            start = min(i for i, sure in zip(run, is_sure, strict=True) if sure)
            doubtful |= {i for i in run if i >= start} - checked
    below = _below_closing_summary(columns, labels, checked)
    for i in sorted(followers):
        if i - 1 in checked or i - 1 in below:
            below.add(i)
    below -= checked | doubtful
    left_out = checked | doubtful | below
    labels |= {i: _first_cell(columns, i) for i in below}
    rare = {i for i in labels if counts[labels[i]] <= len(lines) / 10 + 1} - left_out
    kept = {i for i in rare if _HAS_CLEAR_WORD.search(labels[i])}
    for rows, sentence in [
        (checked, "Left out rows that summarise the others: {}."),
        (doubtful, "Left out rows that are labelled as summaries: {}. Rename any specimen."),
        (below, "Left out rows below a summary: {}. Move any specimen above it."),
        (kept, "Kept rows that are labelled as summaries, but do not match the others: {}."),
    ]:
        if rows:
            named = [
                f"{lines[i]} ({labels[i]!r})" if i in labels else lines[i] for i in sorted(rows)
            ]
            notes.append(sentence.format(listed(named)))
    if not left_out:
        return columns
    specimens = np.delete(np.arange(len(lines)), list(left_out))
    return [column.take(specimens) for column in columns]


def _is_numeric(column: Column) -> bool:
    return column.forms is None or np.isfinite(column.values).sum() > np.sum(column.forms == WORD)


def _labels(columns: list[Column]) -> dict[int, str]:
    """Return the labels that name a statistic, by position. The leftmost in a row counts."""
    labels: dict[int, str] = {}
    for column in reversed(columns):
        if column.forms is not None:
            words = set(column.cells[np.isin(column.forms, [WORD, "%"])])
            found = [w for w in words if len(w) < 60 and _LABEL.fullmatch(w.strip())]
            for i in np.flatnonzero(pd.Series(column.cells, dtype=object).isin(found)):
                if "%" not in column.cells[i] or not _is_numeric(column):
                    labels[int(i)] = column.cells[i].strip()
    # A label that a third of the rows have is a level.
    counts = Counter(labels.values())
    most = max(2, len(columns[0].lines) / 3)
    return {i: label for i, label in labels.items() if counts[label] <= most}


def _followers(columns: list[Column], labels: dict[int, str]) -> dict[int, str]:
    """Return the labels, such as "95% CI", that recur below labelled rows and nowhere else."""
    first, found = columns[0], dict[int, str]()
    if len(labels) < 2 or first.forms is None:
        return found
    counts = Counter(first.cells[first.forms == WORD])
    for _ in range(_MOST_FOLLOWERS):
        known = {*labels, *found}
        rows = [i + 1 for i in known if i + 1 not in known and i + 1 < len(first.cells)]
        here = Counter(first.cells[rows])
        found |= {i: c.strip() for i in rows if here[c := first.cells[i]] == counts[c] > 1}
    return found


def _is_clearly_labelled(columns: list[Column], i: int) -> bool:
    """Whether a row's only word is a clear label. A specimen would fill its other text cells."""
    words = [c.cells[i] for c in columns if c.forms is not None and c.forms[i] == WORD]
    first = _first_cell(columns, i)
    return is_summary_label(first) and all(w.strip() == first or w[0] == "=" for w in words)


def _first_cell(columns: list[Column], i: int) -> str:
    cells = (str(c.cells[i]) for c in columns if c.forms is None or c.forms[i] != GAP)
    return next(cells, "").strip()


def _below_closing_summary(
    columns: list[Column], labels: dict[int, str], checked: set[int]
) -> set[int]:
    """Return the last rows from a summary on, such as "95% CI", if none is named as a specimen."""
    count = len(columns[0].lines)
    last = range(max(3, count - _MOST_SUMMARIES), count)
    # Among names such as S1, but not among those of firms, "Total" is no specimen.
    is_numbered, counts = "0" in pattern_of(_first_cell(columns, 0)), Counter(labels.values())
    summaries = [
        i
        for i in last
        if (i in checked and (len(checked) > 1 or _HAS_CLEAR_WORD.search(labels.get(i, "mean"))))
        or (is_numbered and counts[labels.get(i, "")] == 1 and _is_clearly_labelled(columns, i))
    ]
    if not summaries:
        return set()
    start = summaries.pop()
    while summaries and start - summaries[-1] <= 2:
        start = summaries.pop()
    above = {_first_cell(columns, i) for i in range(max(0, start - 200), start) if i not in labels}
    series = {pattern for pattern in map(pattern_of, above) if "0" in pattern}
    names = [_first_cell(columns, i) for i in range(start, count) if i not in {*labels, *checked}]
    # B-1 and B-2 are a new series, and so are B and B.
    is_series = len({re.sub(r"\d+$", "", name) for name in names}) < len(names)
    if is_series or not 0 < len(names) < start:
        return set()
    if any(form_of(n) != WORD or n in above or pattern_of(n) in series for n in names):
        return set()
    return set(range(start, count))


def _checked(table: np.ndarray, labels: dict[int, str], text: list[np.ndarray]) -> set[int]:
    """Return the labelled rows that summarise the table, the rows above them or a level's rows.

    A label that several rows have is a level, such as "average", unless most of them agree.
    """
    specimens = np.delete(np.arange(len(table)), list(labels))
    if not labels or len(specimens) < 2:
        return set()
    # Each run ends where specimens give way to labelled rows.
    starts = np.flatnonzero(np.diff(specimens, prepend=-2) > 1)
    groups = [specimens, *np.split(specimens, starts[1:])]
    for cells in text:
        codes, levels = pd.factorize(cells[specimens])
        if len(levels) <= _MOST_LEVELS:
            groups += [specimens[codes == code] for code in range(len(levels))]

    @cache
    def statistics(group: int) -> np.ndarray:
        return statistics_of(table[groups[group]])

    def is_summary(i: int) -> bool:
        # One number agrees with some statistic or other by chance.
        if np.isfinite(table[i]).sum() < 2 and not is_summary_label(labels[i]):
            return False
        tried = [0, int(np.searchsorted(specimens[starts], i))]
        tried += range(len(starts) + 1, len(groups)) if _HAS_CLEAR_WORD.search(labels[i]) else []
        return any(len(groups[k]) > 1 and agrees(table[i], statistics(k)) for k in tried)

    rows_of: dict[str, list[int]] = {}
    for i in sorted(labels):
        rows_of.setdefault(labels[i], []).append(i)
    found = set()
    for rows in rows_of.values():
        some = rows[:: max(1, len(rows) // 20)]
        if sum(map(is_summary, some)) > 2 / 3 * len(some):
            found |= set(rows)
    return found


def _unlabelled(table: np.ndarray, known: set[int]) -> set[int]:
    """Return the last rows that are the mean, sum or deviation of those above, by any name."""
    rows = np.delete(np.arange(len(table)), list(known))
    few = table[:, :: max(1, table.shape[1] // 8)][:, :10]
    few = few[rows] if known else few
    for count in range(min(4, len(rows) - _LEAST_SPECIMENS), 0, -1):
        if is_beyond_chance(few[-count], few[:-count]):
            statistics = statistics_of(table[rows[:-count]])
            return {int(i) for i in rows[-count:] if agrees(table[i], statistics)}
    return set()
