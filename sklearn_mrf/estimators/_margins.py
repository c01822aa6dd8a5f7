"""The kinds of margins, by the names that ``correlation=`` takes."""

from ._normal_margins import Margins
from ._ordinal_margins import OrdinalMargins
from ._rank_margins import RankMargins

MARGINS: dict[str, type[Margins]] = {
    "pearson": Margins,
    "rank": RankMargins,
    "polychoric": OrdinalMargins,
}
