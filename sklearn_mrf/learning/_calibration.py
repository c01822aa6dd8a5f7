"""Turning the classes' log-likelihoods into likelihood ratios that can be believed.

Take a row with the log-likelihood s_k in class k. If it shows m of p cells, its
fullness is f = (m - 1) / (p - 1). Its calibrated log-likelihood, relative to its best
class, is z_k::

    u_k = (s_k + f^2 c_k) / (1 + f (T - 1))
    z_k = -v log(1 + (max(u) - u_k) / v)

A density errs mostly in how cells go together. The pairs of cells grow as f^2, and so
do the offsets c. The divisor is the design effect of m cells that repeat each other,
1 + (m - 1) rho. The second line leaves small gaps alone, and gives large ones the tail
of a power law, since a huge gap is more often a wild row than a certain one.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

from .._utils.types import Floats, Ints

# The priors decide where the rows cannot, as when the classes are separable. Log T and
# log v are standard normal around these. With this tail, a gap of 5 nats counts as 3.9
# and one of 100 as 21.
_USUAL_TEMPERATURE = 1.0
_USUAL_TAIL = 8.0
# Each c / T has Student's distribution with so many degrees of freedom: most are under
# a nat, but a density that puts its mass in a false mode is off by hundreds.
_OFFSET_FREEDOM = 4
# No gap counts for more than this, or one absurd row would set the tail for all.
_MAX_GAP = 1000
# These keep the exponentials of a line search, and a density of zero, finite.
_MAX_LOG = 25
_MAX_SCORE = 1e100
# Tight, so that rounding in the scores does not show in the probabilities.
_SEARCH = {"ftol": 1e-14, "gtol": 1e-7, "maxiter": 500}


class Calibration(NamedTuple):
    """The temperature T, the tail's power v, and each class's offset c in nats."""

    temperature: float
    tail: float
    offsets: Floats

    def log_ratios(self, scores: Floats, fullness: Floats) -> Floats:
        """Return z, from the log-likelihoods and each row's fullness."""
        return -self.tail * np.log1p(self._gaps(scores, fullness) / self.tail)

    def _temperatures(self, fullness: Floats) -> Floats:
        return 1 + fullness * (self.temperature - 1)

    def _gaps(self, scores: Floats, fullness: Floats) -> Floats:
        """Return max(u) - u."""
        shifted = scores.clip(-_MAX_SCORE, _MAX_SCORE) + np.outer(
            fullness**2, self.offsets
        )
        gaps = shifted.max(axis=1, keepdims=True) - shifted
        return np.minimum(gaps / self._temperatures(fullness)[:, None], _MAX_GAP)


class HeldOut(NamedTuple):
    """Rows, scored by densities that were fitted without them."""

    #: One column a class.
    scores: Floats
    #: Each row's fullness, its class, and the cases it stands for.
    fullness: Floats
    classes: Ints
    weights: Floats


def usual_calibration(n_classes: int) -> Calibration:
    """Return the priors' mode, which is the answer when no row can be held out."""
    return Calibration(_USUAL_TEMPERATURE, _USUAL_TAIL, np.zeros(n_classes))


def fit_calibration(rows: HeldOut) -> tuple[Calibration, float]:
    """Return the posterior mode, and its total log loss with the priors' penalty."""
    n_classes = rows.scores.shape[1]
    usual = np.log([_USUAL_TEMPERATURE, _USUAL_TAIL])
    bounds = [(-_MAX_LOG, _MAX_LOG)] * 2 + [(None, None)] * n_classes
    # The loss is nearly flat far from its minimum, so a huge offset needs a start of
    # its own: the one at which all classes score their own rows alike.
    own = [rows.scores[rows.classes == k, k] for k in range(n_classes)]
    levels = np.array([np.median(scores) for scores in own]).clip(-_MAX_SCORE)
    results = [
        optimize.minimize(
            _objective,
            np.concatenate([usual, offsets]),
            args=(rows,),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=_SEARCH,
        )
        for offsets in (np.zeros(n_classes), np.median(levels) - levels)
    ]
    best = min(results, key=lambda result: result.fun)
    return _unpack(best.x), float(best.fun)


def _unpack(x: Floats) -> Calibration:
    """The search is over log T, log v and c."""
    return Calibration(float(np.exp(x[0])), float(np.exp(x[1])), x[2:])


def _objective(x: Floats, rows: HeldOut) -> tuple[float, Floats]:
    calibration = _unpack(x)
    loss, loss_gradient = _log_loss(calibration, rows)
    penalty, penalty_gradient = _penalty(calibration)
    return loss + penalty, loss_gradient + penalty_gradient


def _log_loss(calibration: Calibration, rows: HeldOut) -> tuple[float, Floats]:
    """Return the total log loss, and its gradient in log T, log v and c."""
    temperature, tail, _ = calibration
    each = np.arange(len(rows.classes))
    gaps = calibration._gaps(rows.scores, rows.fullness)
    log_ratios = -tail * np.log1p(gaps / tail)
    # The rows' own class shares stand in Bayes' rule, so that z takes up no prior.
    log_shares = np.log(np.bincount(rows.classes, rows.weights))
    log_chances = log_softmax(log_ratios + log_shares, axis=1)
    loss = -rows.weights @ log_chances[each, rows.classes]

    # The chain rule: by_x is the derivative of the loss by x.
    by_z = np.exp(log_chances)
    by_z[each, rows.classes] -= 1
    by_z *= rows.weights[:, None]
    by_gap = -by_z / (1 + gaps / tail)
    by_log_tail = (by_z * log_ratios - by_gap * gaps).sum()
    by_gap[gaps == _MAX_GAP] = 0
    slopes = rows.fullness / calibration._temperatures(rows.fullness)
    by_log_temperature = -temperature * slopes @ (by_gap * gaps).sum(axis=1)
    # Raising a class's u closes its own gap, but raising the best widens all others.
    by_u = -by_gap
    by_u[each, gaps.argmin(axis=1)] += by_gap.sum(axis=1)
    by_offsets = (rows.fullness * slopes) @ by_u
    return loss, np.concatenate([[by_log_temperature, by_log_tail], by_offsets])


def _penalty(calibration: Calibration) -> tuple[float, Floats]:
    """Return minus the log prior, and its gradient in log T, log v and c."""
    temperature, tail, offsets = calibration
    logs = np.log([temperature / _USUAL_TEMPERATURE, tail / _USUAL_TAIL])
    tempered = offsets / temperature
    student = (_OFFSET_FREEDOM + 1) / 2 * np.log1p(tempered**2 / _OFFSET_FREEDOM)
    by_tempered = (_OFFSET_FREEDOM + 1) * tempered / (_OFFSET_FREEDOM + tempered**2)
    gradient = np.concatenate([logs, by_tempered / temperature])
    gradient[0] -= by_tempered @ tempered
    return logs @ logs / 2 + student.sum(), gradient
