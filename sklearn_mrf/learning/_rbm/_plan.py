"""The defaults of minibatch training, which depend on the table."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..._utils.options import or_default
from ..._utils.types import Ints
from .._settings import TrainingSettings
from ._blocks import find_blocks
from ._copies import NO_COPIES, Copies
from ._data import VisibleRows

#: The batch of plain training, as in scikit-learn's ``BernoulliRBM``.
PLAIN_BATCH = 10
# A run of fixed length makes about so many updates of that size, within these epochs.
_PLAIN_UPDATES = 30_000
_LEAST_EPOCHS = 10
_MOST_EPOCHS = 100
_MAX_STEP = 0.1
# The rows that estimate the principal component's variance.
_COMPONENT_ROWS = 512

# A guided batch has as many chains as rows. A hundred hold a cluster of a few percent.
_FULL_BATCH = 100
# Short of that, it leaves an epoch so many updates, and a given n_iter so many in all.
_UPDATES_AN_EPOCH = 10
_UPDATES_A_RUN = 2000
# With q hidden units and a principal variance v, a weight near zero takes the first
# step over sqrt(v q). A large one takes up to the second over v sqrt(q), or the third.
_SMALL_WEIGHT_STEP = 1.2
_LARGE_WEIGHT_STEP = 18.0
_MAX_LARGE_STEP = 1.0
# A unit that marks a cluster needs a bias as large as all its weights together. If that
# lags, the unit blurs its cluster, to keep the mass down. So a hidden bias takes this
# step over sqrt(q), up to the second.
_BIAS_STEP = 10.0
_MAX_BIAS_STEP = 4.0
# Sparse columns have little variance, but their rare cells still give large gradients.
_LEAST_VARIANCE = 0.5


@dataclass(frozen=True)
class Plan:
    """How a run of minibatch training goes."""

    persistent: bool
    #: Chains jump between modes, and large weights take longer steps.
    guided: bool
    batch_size: int
    #: The first step.
    step: float
    #: The most times that step that a large weight takes.
    max_gain: float = 1.0
    #: The times that step that a hidden bias takes.
    bias_gain: float = 1.0
    #: The share of each weight that a unit of step takes away, whatever its gain.
    fading: float = 0.0
    #: The groups of near-duplicate columns, which chains flip as one.
    copies: Copies = NO_COPIES
    #: The blocks of columns that cluster independently, in which chains also jump.
    blocks: list[Ints] = field(default_factory=list)


def is_guided(data: VisibleRows, settings: TrainingSettings) -> bool:
    """Return whether persistent training may depart from the textbook's.

    Whoever gives a step asks for plain stochastic gradients, and grey values have no
    likelihood to serve.
    """
    return settings.learning_rate is None and data.binary


def _principal_variance(data: VisibleRows) -> float:
    chosen = data.draw(data.frequencies, _COMPONENT_ROWS, np.random.default_rng(0))
    sample = np.nan_to_num(data.dense(chosen) - data.means)
    variance = np.linalg.norm(sample, 2) ** 2 / len(sample)
    # A covariance is seen only where both of its cells are.
    return variance / data.observed_shares.mean() ** 2


def _rounded(number: float) -> float:
    """Keep two digits, so that rounding in the rows cannot change the run."""
    return float(f"{number:.2g}")


def _plain_plan(
    variance: float, n_hidden: int, settings: TrainingSettings, persistent: bool
) -> Plan:
    # All hidden units move along the principal component together, and outrun the
    # chains if the step is large.
    step = _rounded(1 / max(variance * np.sqrt(n_hidden), 1 / _MAX_STEP))
    batch_size = or_default(settings.batch_size, PLAIN_BATCH)
    return Plan(persistent, False, batch_size, or_default(settings.learning_rate, step))


def _guided_plan(data: VisibleRows, n_hidden: int, settings: TrainingSettings) -> Plan:
    usual = data.n_cases // _UPDATES_AN_EPOCH
    if settings.n_iter is not None:
        usual = min(usual, data.n_cases * settings.n_iter // _UPDATES_A_RUN)
    usual = int(np.clip(usual, PLAIN_BATCH, _FULL_BATCH))
    batch_size = or_default(settings.batch_size, usual)
    variance = max(_principal_variance(data), _LEAST_VARIANCE)
    # The gradient of a smaller batch is noisier, by the root of its size.
    scale = math.sqrt(min(batch_size / _FULL_BATCH, 1) / n_hidden)
    step = min(_SMALL_WEIGHT_STEP * scale / math.sqrt(variance), _MAX_STEP)
    longest = min(_LARGE_WEIGHT_STEP * scale / variance, _MAX_LARGE_STEP)
    max_gain = max(_rounded(longest / step), 1.0)
    bias_gain = _rounded(min(_BIAS_STEP * scale, _MAX_BIAS_STEP) / step)
    copies = Copies.find(data)
    blocks = find_blocks(data, copies)
    step = _rounded(step)
    return Plan(
        True, True, batch_size, step, max_gain, bias_gain, copies=copies, blocks=blocks
    )


def table_plan(
    data: VisibleRows, n_hidden: int, settings: TrainingSettings, persistent: bool
) -> Plan:
    """Return the plan for a whole table."""
    if persistent and is_guided(data, settings):
        return _guided_plan(data, n_hidden, settings)
    # A given step spares the decomposition.
    variance = 0.0 if settings.learning_rate else _principal_variance(data)
    return _plain_plan(variance, n_hidden, settings, persistent)


def stream_plan(
    n_visible: int, n_hidden: int, settings: TrainingSettings, persistent: bool
) -> Plan:
    """Return the plan for chunks, where a typical variance stands in for the rows'."""
    return _plain_plan(np.sqrt(n_visible) / 2, n_hidden, settings, persistent)


def usual_epochs(n_batches: int) -> int:
    """Return the length of a run that held-out rows do not decide."""
    return int(np.clip(_PLAIN_UPDATES // n_batches, _LEAST_EPOCHS, _MOST_EPOCHS))
