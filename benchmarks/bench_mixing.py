"""Wolff against Gibbs on the critical 64 x 64 lattice, in time an effective sample."""

import time
from collections.abc import Iterator

import numpy as np
from statsmodels.tsa.stattools import acovf

from sklearn_mrf import BinaryModel, graphs
from sklearn_mrf.inference._binary._gibbs import LANES, GibbsChains
from sklearn_mrf.inference._binary._wolff import WolffChains

from .report import Row

CRITICAL = np.log(1 + np.sqrt(2)) / 2


def cost(chains, n_draws, thin):
    """Return the seconds an effective magnetisation, and its mean absolute value.

    Only the sweeps are timed, and all 16 of Gibbs's chains count.
    """
    chains.run(n_draws * thin // 10)
    seconds, draws = 0.0, []
    for _ in range(n_draws):
        start = time.process_time()
        chains.run(thin)
        seconds += time.process_time() - start
        draws.append(2 * chains.states.mean(axis=1) - 1)
    # The true mean is zero. Geyer's rule sums pairs of lags while they are positive.
    covariances = np.mean([acovf(x, demean=False) for x in np.transpose(draws)], axis=0)
    pairs = covariances.reshape(-1, 2).sum(axis=1) / covariances[0]
    lags = max(2 * pairs[: (pairs < 0).argmax()].sum() - 1, 1)
    return seconds * lags / np.size(draws), np.abs(draws).mean()


def rows() -> Iterator[Row]:
    model = BinaryModel.from_spins(CRITICAL * graphs.grid(64, 64), np.zeros(4096))
    ours, size = cost(WolffChains(model, LANES, 0), 2000, 1)
    peer, peer_size = cost(GibbsChains(model, LANES, 0), 4000, 100)
    agrees = abs(size - peer_size) < 0.02
    yield Row("Wolff, an effective sample, 64x64", ours, "our Gibbs", peer, 10, agrees)
