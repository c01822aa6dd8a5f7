"""Type aliases."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# NumPy's stubs lose track of dtypes in arithmetic, so these two are for the reader.
Floats: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.int64]
#: A binary table on the 0/1 scale, with ``MISSING`` for an unobserved cell.
Codes: TypeAlias = NDArray[np.int8]
Names: TypeAlias = Sequence[Hashable] | None
Evidence: TypeAlias = ArrayLike | Mapping[Any, Any] | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
#: An array, a SciPy sparse matrix, or a pandas or polars data frame.
Table: TypeAlias = Any
#: One class label a row, in any container that scikit-learn reads.
Labels: TypeAlias = Any
#: Whatever :func:`sklearn_mrf.graphs.as_graph` accepts.
Graph: TypeAlias = Any

MISSING = -1
#: Stands in for a zero divisor, so that 0 / 0 gives 0.
TINY = 1e-300
