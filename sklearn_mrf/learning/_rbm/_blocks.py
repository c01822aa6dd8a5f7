"""Blocks of columns that cluster independently of each other.

The modes of such a table are all the combinations of the blocks' clusters. They are too
many for one mixture, but each block's own are few.
"""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ..._utils.types import Ints
from ._copies import Copies, unit_columns
from ._data import VisibleRows

# Two sets of columns stay apart if their mean squared correlation is under this, plus
# so many times what chance gives.
_LEAST_LINK = 0.005
_CHANCE_MULTIPLE = 2
# Noisier correlations than this would cut one block into arbitrary parts.
_MOST_CHANCE = 0.025
# Gibbs steps cross a block unless its average column's squared correlations with the
# others add up to this.
_LEAST_GRIP = 1.0
# A block with more than this share of the blocks' columns moves when whole rows jump.
_MOST_SHARE = 0.8
# The linkage holds a number for each pair of columns.
_MOST_COLUMNS = 4096


def find_blocks(data: VisibleRows, copies: Copies) -> list[Ints]:
    """Return the columns of each block, or nothing if there are not several."""
    if not 1 < data.n_nodes <= _MOST_COLUMNS:
        return []
    columns = unit_columns(data)
    n_rows = min(data.n_cases, columns.shape[1])
    # Chance gives two columns a squared correlation of 1 / (rows that show both).
    chance = 1 / (n_rows * data.observed_shares.mean() ** 2)
    if chance > _MOST_CHANCE:
        return []
    links = np.minimum((columns @ columns.T) ** 2, 1)
    np.fill_diagonal(links, 0)
    tree = hierarchy.linkage(1 - squareform(links, checks=False), "average")
    least_link = _LEAST_LINK + _CHANCE_MULTIPLE * chance
    labels = hierarchy.fcluster(tree, 1 - least_link, "distance")

    def holds_chains(block: Ints) -> bool:
        excess = links[np.ix_(block, block)].sum(axis=1) - chance * (len(block) - 1)
        return excess.mean() > _LEAST_GRIP

    blocks = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    blocks = [block for block in blocks if holds_chains(block)]
    if len(blocks) < 2:
        return []
    largest = _MOST_SHARE * sum(len(block) for block in blocks)
    blocks = [block for block in blocks if len(block) <= largest]
    # Flips already move a block that is just one group of copies.
    groups = {tuple(group) for group in copies.groups}
    return [block for block in blocks if tuple(block) not in groups]
