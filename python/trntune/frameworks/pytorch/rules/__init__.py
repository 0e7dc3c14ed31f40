"""ATen operators in HLO. See `table` for the form of a row."""

from trntune.frameworks.pytorch.rules import (
    contractions,
    elementwise,
    indexing,
    movement,
    reductions,
    sources,
    spellings,
    windows,
)
from trntune.frameworks.pytorch.rules.table import has_rule, inverse_of, rule_for, spelling_of

__all__ = [
    "contractions",
    "elementwise",
    "has_rule",
    "indexing",
    "inverse_of",
    "movement",
    "reductions",
    "rule_for",
    "sources",
    "spelling_of",
    "spellings",
    "windows",
]
