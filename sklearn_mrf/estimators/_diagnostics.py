"""Checks of a table for what breaks a model's assumptions.

Each cause gets one message, which names the columns or rows and the way out. A finding
must be far beyond what skewed, heavy-tailed or discrete data give by chance, so mild
cases pass. Resamples, classes and folds are not checked: their whole table has been.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from .._utils.messages import label, list_nodes, list_pairs, listing, skips_checks, warn
from .._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints, Names, Table
from .._utils.wide import column_blocks
from ..learning import WeightedRows, binary_totals, dependent_columns, determined_sets
from ..learning._binary import BinaryData
from ._grey import codes_to_grey
from ._outliers import stray_codes
from ._runs import SERIES_ROWS, smooth_columns
from ._wild_rows import WildRows

# A pattern in fewer rows than this may well be a coincidence.
_LEAST_ROWS = 10
# A cut must have removed so many rows just below it: none has the chance exp(-12).
_LEAST_LOST_ROWS = 12
# A cut that removed a smaller share of the rows, for each column, barely moves edges.
_LEAST_LOSS = 1e-3
# Whether the rows are a series shows in this many columns.
_SERIES_COLUMNS = 1000
# The two triangles of a matrix may differ by single-precision rounding.
_ASYMMETRY = 1e-5
# An eigenvalue of a correlation matrix within this of zero is zero.
_ZERO = 1e-8
# Published correlations have two decimals, and others are taken to have three.
_COARSE_STEP = 0.01
_FINE_STEP = 0.001
# Rounding to a step h moves an eigenvalue by up to about 0.58 h sqrt(p), by the
# semicircle law. This leaves a margin.
_ROUNDING_SHIFT = 0.75
# The columns behind a zero eigenvalue have at least this share of its largest loading.
_LEAST_LOADING = 0.2
# Among smooth series, only a relation of so few columns is taken for a total.
_FEW_TERMS = 8
# A total often comes last, so the list of its terms is seldom cut short.
_SHOWN_TERMS = 31
# So few undecided pairs are no reason for a warning, however small the network.
_FEW_PAIRS = 2
_SELECTION = (
    "Selecting rows by their sum, as a diagnosis does, makes false negative edges"
    " between all the columns."
)


def check_numbers(
    data: WeightedRows,
    ranks: WeightedRows | None,
    wild: WildRows,
    *,
    latent: bool = False,
) -> None:
    """Check the rows of a Gaussian fit.

    ``ranks`` holds their normal scores, if those are what is fitted. ``latent`` says
    that discrete columns are fitted as such.
    """
    if skips_checks():
        return
    names = data.names
    # Whatever has been reported is left out, lest a later check report it again.
    X = check_values(data.rows, names, latent=latent)
    if wild.rows.any():
        X = X[~wild.rows]
    if ranks is None:
        wild.warn(names, "use correlation='rank'")
    smooth = smooth_columns(X)
    if data.groups is None:
        warn_if_serial(smooth, names)
    sets = determined_sets(X)
    if not sets and ranks is not None:
        # Ranks also make a copy of a column's logarithm.
        sets = determined_sets(ranks.rows)
    if len(smooth):
        # Smooth series have so few degrees of freedom that many are collinear anyway.
        sets = [columns for columns in sets if len(columns) <= _FEW_TERMS]
    warn_if_collinear(sets, names)


def without_stray_codes(X: Floats, names: Names) -> Floats:
    """Warn of codes such as 99, and return X with NaN for them."""
    stray = stray_codes(X)
    if stray.any():
        codes = listing(f"{code:.7g}" for code in np.unique(X[stray]))
        nodes = np.flatnonzero(stray.any(axis=0))
        subject = "Column {} holds" if len(nodes) == 1 else "Columns {} hold"
        columns = subject.format(list_nodes(nodes, names))
        warn(
            f"{columns} the value {codes}, far outside all other values,"
            f" in {stray.sum()} cell(s). It was fitted as a number. If it stands for a"
            " missing answer, replace it with NaN."
        )
        X = np.where(stray, np.nan, X)
    return X


def check_values(X: Floats, names: Names, *, latent: bool = False) -> Floats:
    """Warn of stray codes and of binary columns. Return X with NaN for those codes."""
    X = without_stray_codes(X, names)
    low = np.fmin.reduce(X)
    high = np.fmax.reduce(X)
    varies = low < high
    is_binary = varies & ~((low < X) & (high > X)).any(axis=0)
    are_most = is_binary.sum() > max(varies.sum() / 2, 1)
    if len(X) >= _LEAST_ROWS and are_most and not latent:
        columns = list_nodes(np.flatnonzero(is_binary), names)
        subject = "Every column has" if is_binary.all() else f"Columns {columns} have"
        warn(
            f"{subject} only two values, which a normal distribution describes badly:"
            " it finds false edges, and draws impossible rows. Use IsingStructure for"
            " binary columns, or MixedMRF where others stand beside them."
        )
    return X


def check_binary(data: BinaryData, pairs: Ints, min_sum: int | None) -> None:
    """Check the rows of an Ising network's fit, whose edges are among these pairs."""
    if skips_checks():
        return
    complete = data
    if not data.complete:
        complete = data.take((data.rows != MISSING).all(axis=1))
    sums = complete.rows.sum(axis=1)
    if len(sums) >= _LEAST_ROWS and sums.min() == sums.max():
        # The table is one-hot, so its columns are tied by design.
        return
    # In a wide table, only columns that are near each other in the graph are compared.
    totals = {
        tuple(columns[found])
        for columns, _ in column_blocks(pairs, data.n_nodes)
        for found in binary_totals(data.rows.take(columns, axis=1))
    }
    warn_if_collinear([np.array(columns) for columns in sorted(totals)], data.names)
    if data.groups is None:
        step = data.n_nodes // _SERIES_COLUMNS + 1
        cells = codes_to_grey(data.rows[:SERIES_ROWS, ::step], np.float32)
        warn_if_serial(step * smooth_columns(cells), data.names)
    if not len(sums):
        return
    if _is_cut_off(complete, sums):
        if min_sum is None:
            _warn_of_cut_below(data, sums)
    elif min_sum is None or min_sum <= sums.min():
        # A min_sum that rows fall short of is refused, with advice of its own.
        _warn_if_cut_above(data, complete)


def _warn_of_cut_below(data: BinaryData, sums: Ints) -> None:
    cut = sums.min()
    # A row with gaps must be able to reach the cut too.
    if (data.rows != 0).sum(axis=1).min() >= cut:
        warn(
            f"The row sums look cut off: {np.sum(sums == cut)} rows have {cut}"
            f" column(s) on, and none has fewer. {_SELECTION} If that was done, pass"
            f" min_sum={cut}."
        )


def _warn_if_cut_above(data: BinaryData, complete: BinaryData) -> None:
    """Warn of a least number of columns that are off, as when yes was read as off."""
    opposite = replace(complete, rows=1 - complete.rows)
    n_off = opposite.rows.sum(axis=1)
    cut = n_off.min()
    if not _is_cut_off(opposite, n_off) or (data.rows != 1).sum(axis=1).min() < cut:
        return
    if not _are_indicators(complete.rows, n_off == cut):
        warn(
            f"The row sums look cut off from above: {np.sum(n_off == cut)} rows have"
            f" {data.n_nodes - cut} column(s) on, and none has more. {_SELECTION} If"
            " that was done, exchange off and on, by coding=(2, 1) for 1 = yes and 2 ="
            f" no or by coding=(1, 0) for 0/1, and pass min_sum={cut}."
        )


def _are_indicators(rows: Codes, is_fullest: Bools) -> bool:
    """Return whether the fullest rows are full because columns exclude each other.

    So it is with the indicators of variables' levels, even without their first levels.
    """
    cells = rows.astype(np.float32)
    are_exclusive = cells.T @ cells == 0
    fullest = cells[is_fullest]
    is_barred = fullest @ are_exclusive > 0
    could_be_on = (fullest == 0) & ~is_barred
    return not could_be_on.any()


def refuse_matrix(X: Floats, table: Table, remedy: str = "fit_covariance") -> None:
    """Refuse a table, read as X, that is a correlation or a covariance matrix."""
    if X.shape[0] != X.shape[1] or skips_checks():
        return
    # Two rows are symmetric by chance too often, unless their labels agree as well.
    least_size = 3
    if isinstance(table, pd.DataFrame) and table.index.is_unique:
        order = table.index.get_indexer(table.columns)
        if order.min() >= 0 and not isinstance(table.index, pd.RangeIndex):
            X = X[order]
            least_size = 2
    if len(X) < least_size or not (X.diagonal() > 0).all():
        return
    # A paper prints one triangle, and the other is then read as blanks or zeros.
    S = np.nan_to_num(X)
    if not (np.triu(S, 1).any() and np.tril(S, -1).any()):
        S = np.where(S == 0, S.T, S)
    root = np.sqrt(S.diagonal())
    R = S / np.outer(root, root)
    if np.abs(R).max() <= 1 + _ASYMMETRY and np.abs(R - R.T).max() <= _ASYMMETRY:
        kind = "correlation" if np.allclose(root, 1) else "covariance"
        raise ValueError(
            f"X is square and symmetric like a {kind} matrix, but fit takes one row a"
            f" case. Use {remedy}(X, n_samples), with the number of cases behind"
            " the matrix."
        )


def warn_if_serial(smooth: Ints, names: Names) -> None:
    """Name the columns that change smoothly from row to row, if there are any."""
    if len(smooth):
        warn(
            "The rows are serially dependent, as in a time series: column"
            f" {list_nodes(smooth, names)} changes smoothly from row to row. Counted as"
            " independent cases, such rows give false edges. Pass groups= to name long"
            " blocks of consecutive rows, or runs or subjects."
        )


def warn_if_collinear(sets: list[Ints], names: Names) -> None:
    """Name the sets of columns in which one follows from the others."""
    if sets:
        labels = ([label(column, names) for column in part] for part in sets)
        columns = listing(f"({listing(part, _SHOWN_TERMS)})" for part in labels)
        warn(
            f"Columns {columns} are collinear: one follows from the others, as a copy"
            " or a total does. Edges at those columns then show that arithmetic, and"
            " are no finding. Drop the copy or the total."
        )


def warn_if_mostly_undecided(undecided: Ints, n_edges: int, names: Names) -> None:
    """Say so where a network, of ``n_edges``, lacks most of the selected pairs."""
    if len(undecided) > max(n_edges, _FEW_PAIRS) and not skips_checks():
        warn(
            f"The network has only {n_edges} of the {n_edges + len(undecided)} selected"
            f" edges. The pairs {list_pairs(undecided, names)} are related, but these"
            " rows cannot tell whether directly or through other columns, as when many"
            " are nearly alike. undecided_ lists them. More rows would decide more."
        )


def _is_cut_off(data: BinaryData, sums: Ints) -> bool:
    """Return whether many complete rows are missing just below the least sum.

    Independent columns with the same means give the ratio of the two sums' chances.
    """
    cut = sums.min()
    at_cut = data.frequencies[sums == cut].sum()
    least_lost = max(_LEAST_LOST_ROWS, _LEAST_LOSS * data.total * data.n_nodes)
    if cut == 0 or at_cut < least_lost:
        return False
    chances = np.zeros(cut + 1)
    chances[0] = 1
    for mean in data.means:
        chances[1:] = chances[1:] * (1 - mean) + chances[:-1] * mean
        chances[0] *= 1 - mean
    n_lost = at_cut * min(chances[-2] / max(chances[-1], TINY), 1)
    if n_lost < least_lost:
        return False
    # A one-hot variable also puts a floor under the sums. Its levels add up to 1.
    varying = np.ix_(~data.constant, ~data.constant)
    return bool(np.linalg.eigvalsh(data.covariance()[varying])[0] > _ZERO)


def checked_covariance(S: Floats, n_samples: float, names: Names) -> Floats:
    """Return a published matrix from which a graph can be selected, or refuse it.

    One that only rounding has made indefinite gets those eigenvalues' signs turned.
    """
    p = len(S)
    root = np.sqrt(S.diagonal())
    units = np.outer(root, root)
    R = S / units
    # With fewer cases than columns, any covariance is singular.
    could_be_definite = n_samples >= p + _LEAST_ROWS
    try:
        linalg.cholesky(R + _ZERO * np.eye(p))
    except linalg.LinAlgError:
        values, vectors = np.linalg.eigh(R)
    else:
        if could_be_definite:
            warn_if_collinear(dependent_columns(R, n_samples), names)
        return S

    if values[0] < -_ROUNDING_SHIFT * _rounding_step(S, R) * np.sqrt(p):
        raise ValueError(
            "The matrix is indefinite: as a correlation, its least eigenvalue is"
            f" {values[0]:.3g}. No data have such a matrix, so no graph can be selected"
            " from it. Pairwise deletion is the usual cause; if so, call fit on the"
            " rows, with NaN in their gaps. For polychoric correlations, fit the rows"
            " with correlation='polychoric'. Otherwise check the entries, or give a"
            " fixed alpha."
        )
    if could_be_definite:
        loadings = np.abs(vectors[:, 0])
        columns = np.flatnonzero(loadings > _LEAST_LOADING * loadings.max())
        warn_if_collinear([columns], names)
    factors = vectors * np.sqrt(np.abs(values))
    factors /= np.linalg.norm(factors, axis=1, keepdims=True)
    return (factors @ factors.T) * units


def _rounding_step(S: Floats, R: Floats) -> float:
    """Return the step to which the correlations R of a covariance S may be rounded."""
    if np.allclose(R, R.round(2), rtol=0, atol=_ASYMMETRY):
        return _COARSE_STEP
    if np.allclose(S, S.round(2), rtol=0, atol=_ASYMMETRY):
        return np.clip(_COARSE_STEP / S.diagonal().min(), _FINE_STEP, _COARSE_STEP)
    return _FINE_STEP
