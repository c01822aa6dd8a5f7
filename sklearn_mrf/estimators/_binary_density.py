"""What the densities of binary rows share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import inference
from .._utils.messages import are_collected, warn
from .._utils.progress import shows_progress
from .._utils.rows import distinct_rows
from .._utils.types import MISSING, Codes, Floats, Graph, Ints, Seed, Table
from ..inference._binary import BinaryEngine, expectations
from ..learning import Fit, Settings, WeightedRows, landmarks
from ..learning._binary import MISLEADING, BinaryData, Profile, mismatch
from ..models import BinaryModel
from ._binary_table import decide_and_encode, encode
from ._coding import Coding
from ._density import Density, L, MarginKind, Predictions, Purpose, VisibleMixin
from ._options import allowed_edges, check_width
from ._table import Cells, informative_rows, read_cells, usable_rows
from ._weights import Design, check_same_design, read_design, record_design

#: From a model, rows, a seed and n_jobs to one answer a row.
Question = Callable[[Any, Codes, int, int | None], Floats]

# The junction tree of any graph on this many nodes is small, so no mode can be missed.
_ALWAYS_EXACT = 20
# A fit may miss its means by the sampling error of at least this many cases.
_LEAST_CASES = 200


def modes_near(
    engine: BinaryEngine[Any], model: Any, data: WeightedRows, seed: int
) -> np.ndarray:
    """Return a few states near the data, if inference could miss a mode without."""
    if model.n_nodes <= _ALWAYS_EXACT or not engine.may_hide_modes(model):
        return model._modes
    rows = landmarks(data, np.random.default_rng(seed))
    return engine.states_near(model, rows, seed)


class BinaryDensity(Density[L]):
    """A density on binary rows."""

    #: What answers questions about the rows of this estimator's kind of model.
    _engine: ClassVar[BinaryEngine[Any]]
    coding: Any
    binarize: float | None
    coding_: Coding

    def _encode(self, X: Table, reset: bool) -> Codes:
        """Return a table as 0/1 codes. With ``reset``, decide and store ``coding_``."""
        cells = read_cells(self, X, reset=reset, accept_sparse=True)
        if not reset:
            return encode(cells, self.coding_, self.binarize)
        self._check_width(cells.values.shape[1])
        codes, self.coding_ = decide_and_encode(cells, self.coding, self.binarize)
        return codes

    def _check_width(self, n_columns: int) -> None:
        """Refuse too many columns, before a sparse table of them is written out."""

    def _coding_of(self, cells: Cells) -> Coding:
        """Return the coding of a table that a meta-estimator has read."""
        return decide_and_encode(cells, self.coding, self.binarize)[1]

    def _read(self, X: Table) -> Codes:
        check_is_fitted(self, "model_")
        return self._encode(X, reset=False)

    def _decide(
        self, X: Table, sample_weight: ArrayLike | None, purpose: Purpose
    ) -> dict[str, Any]:
        self._encode(X, reset=True)
        return {"coding": self.coding_.as_option()}

    def _read_margins(self, X: Table) -> tuple[Floats, MarginKind]:
        codes = self._encode(X, reset=True)
        return np.where(codes == MISSING, np.nan, codes), "states"

    def _with_modes(self, model: Any, data: WeightedRows) -> Any:
        """Return a fitted model with a few states near its data, for inference."""
        states = modes_near(self._engine, model, data, self._seed)
        return model._with_modes(states) if len(states) else model

    def _warn_if_far(self) -> None:
        """Say so if the joint distribution is far from the data of the fit."""

    def _ask(self, question: Question, rows: Codes) -> Floats:
        """Answer once for each distinct row."""
        first, inverse = distinct_rows(rows)
        return question(self.model_, rows[first], self._seed, self.n_jobs)[inverse]

    def _cavity_log_odds(self, rows: Codes) -> Floats:
        # Complete rows need only the conditionals, which even a poor joint gets right.
        if (rows == MISSING).any():
            self._warn_if_far()
        return self._ask(self._engine.cavity_log_odds, rows)

    def _draw(self, n_samples: int, random_state: Seed) -> np.ndarray:
        self._warn_if_far()
        states = inference.sample(
            self.model_,
            n_samples,
            dtype=np.uint8,
            random_state=random_state,
            n_jobs=self.n_jobs,
        )
        return self.coding_.decode(states[:, : self.n_features_in_])

    @shows_progress
    def predict_proba(self, X: Table) -> Floats:
        """Return each cell's chance of being on, given the row's other observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        return expit(self._cavity_log_odds(self._read(X)))

    def predict(self, X: Table) -> np.ndarray:
        """Return each cell's likelier value, given the row's other observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the coding seen at ``fit``. With words it is an array of objects.
        """
        likelier = self.predict_proba(X) > 0.5
        return self.coding_.decode(likelier)

    @shows_progress
    def log_partition(self) -> inference.LogPartition:
        """Return the log Z that ``score`` uses.

        Returns
        -------
        LogPartition
            Exact where that is possible, and otherwise by annealed importance
            sampling. Its ``stderr`` is then also that of ``score`` on complete rows.
        """
        check_is_fitted(self, "model_")
        return self._engine.normaliser(self.model_, self._seed, self.n_jobs)

    @shows_progress
    def score_samples(self, X: Table) -> Floats:
        """Return the normalised log-likelihood of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
            Exact where that is possible; see :meth:`log_partition`.
        """
        rows = self._read(X)
        # A row with no observed cell has likelihood 1, whatever log Z is.
        seen = (rows != MISSING).any(axis=1)
        scores = np.zeros(len(rows))
        if seen.any():
            self._warn_if_far()
            mass = self._ask(self._engine.log_mass, rows[seen])
            scores[seen] = mass - self.log_partition().value
        return scores

    @shows_progress
    def pseudo_log_likelihood(self, X: Table) -> Floats:
        """Return each row's sum of log P(cell given the other observed cells).

        It needs no log Z, but compares models less well than ``score_samples``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rows = self._read(X)
        odds = self._cavity_log_odds(rows)
        losses = np.logaddexp(0, np.where(rows == 1, -odds, odds))
        return -losses.sum(axis=1, where=rows != MISSING)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class VisibleDensity(VisibleMixin, BinaryDensity[L]):
    """A binary density without hidden units, which also imputes."""

    _engine = BinaryEngine()
    graph: Graph
    model_: BinaryModel

    @property
    @abstractmethod
    def _remedy(self) -> str:
        """How to get a joint distribution that is near the data."""

    def _check_width(self, n_columns: int) -> None:
        check_width(self.graph, n_columns)

    def _rows_of_fit(
        self, X: Table, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> BinaryData:
        """Return the rows that the fit used, given its arguments again."""
        codes = self._read(X)
        design = read_design(self, codes, sample_weight, groups, X)
        data = design.attach(BinaryData(codes, names=self._names))
        if not data.complete:
            data = data.take(informative_rows(data.rows != MISSING, self.missing))
        check_same_design(self, data)
        return data

    def _training_data(
        self, X: Table, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[BinaryData, Ints]:
        """Return the rows to learn from, and the allowed edges."""
        codes = self._encode(X, reset=True)
        design = self._read_design(X, codes, sample_weight, groups)
        data = self._usable(codes, design)
        record_design(self, data)
        self.constant_columns_ = np.flatnonzero(data.constant)
        return data, allowed_edges(self.graph, data.n_nodes, data.names)

    def _usable(self, codes: Codes, design: Design) -> BinaryData:
        data = design.attach(BinaryData(codes, names=self._names))
        if data.complete:
            return data
        return data.take(usable_rows(data.rows != MISSING, self.missing, data.names))

    def _keep(self, fit: Fit[BinaryModel], data: BinaryData) -> None:
        """Store a fit, with what later calls need to know of its data."""
        profile = Profile.of(data, fit.model).of_at_least(_LEAST_CASES)
        # The defaults smooth a short table's means on purpose.
        self._profile = replace(profile, allows_smoothing=True)
        self._store(self._with_modes(fit.model, data), fit)

    def _warn_if_far(self) -> None:
        if are_collected():
            return
        memo = self.model_._memo
        if "mismatch" not in memo:
            settings = Settings(seed=self._seed, n_jobs=self.n_jobs)
            memo["mismatch"] = mismatch(
                self.model_, self._profile, settings, tolerance=MISLEADING
            )
        if found := memo["mismatch"]:
            warn(
                f"This fit's joint distribution is far from its data: {found}. Its"
                " weights may be sound, but its scores, samples and imputations are"
                f" not. {self._remedy}"
            )

    def _predict_nodes(self, X: Table) -> Predictions:
        rows = self._read(X)
        cells = np.where(rows == MISSING, np.nan, rows)
        likelier = (self._cavity_log_odds(rows) > 0).astype(np.float64)
        return Predictions(cells, likelier, np.ones(rows.shape[1], dtype=bool))

    @property
    def weights_(self) -> Floats:
        """The symmetric weight matrix on the 0/1 scale, built dense at each access."""
        return self._estimate.weights.toarray()

    @property
    def biases_(self) -> Floats:
        """The biases on the 0/1 scale."""
        return self._estimate.biases.copy()

    @shows_progress
    def transform(self, X: Table) -> Floats:
        """Fill each NaN with its expectation, given the row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Numbers, in the coding seen at ``fit``. A column of words runs from 0 to 1.
        """
        rows = self._read(X)
        if (rows == MISSING).any():
            self._warn_if_far()
        chances = self._ask(expectations, rows)
        return self.coding_.expectation(chances)
