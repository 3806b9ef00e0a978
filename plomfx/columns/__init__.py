"""What the columns of a table of experiments are: factors, scales, outliers and relations."""

from plomfx.columns.curves import (
    MOST_COLUMNS,
    MOST_COMPONENTS,
    ArrayColumns,
    find_arrays,
    floor_of,
    scalar_columns,
    trend_of,
)
from plomfx.columns.factors import Factor
from plomfx.columns.groups import Groups
from plomfx.columns.outliers import Outlier, find_outliers
from plomfx.columns.relation_search import find_relations, possible_orderings
from plomfx.columns.relations import Inequality, Pairing, Relation, Sum
from plomfx.columns.scales import is_logarithmic, resolution, typed_step
from plomfx.columns.sums import SPARE_ROWS, find_sums

__all__ = [
    "MOST_COLUMNS",
    "MOST_COMPONENTS",
    "SPARE_ROWS",
    "ArrayColumns",
    "Factor",
    "Groups",
    "Inequality",
    "Outlier",
    "Pairing",
    "Relation",
    "Sum",
    "find_arrays",
    "find_outliers",
    "find_relations",
    "find_sums",
    "floor_of",
    "is_logarithmic",
    "possible_orderings",
    "resolution",
    "scalar_columns",
    "trend_of",
    "typed_step",
]
