"""Annealing against exact answers, on discrete models with any numbers of levels."""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import inference, io
from tests.inference.level_cases import FAMILIES

from .. import data
from .annealing import N_SEEDS, root_mean_square


def level_annealing():
    """Errors in log Z and in the marginals, alone and over their standard errors."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    every = []
    for make in FAMILIES:
        rows = []
        for seed in range(N_SEEDS):
            model, log_z, chances = make(np.random.default_rng(seed))
            # No junction tree fits in one byte.
            options = {"max_memory": 1, "random_state": seed}
            found = inference.log_partition(model, **options)
            means = inference.marginals(model, **options)
            errors = np.concatenate(means.nodes) - chances
            rows.append(
                [
                    found.value - log_z,
                    (found.value - log_z) / found.stderr,
                    root_mean_square(errors),
                    root_mean_square(np.concatenate(means.stderr)),
                    not found.converged,
                ]
            )
        every.extend(row[1] for row in rows)
        error, score, mean_error, stderr, _ = map(root_mean_square, np.transpose(rows))
        print(
            f"{make.__name__}: log Z {error:.3f}, or {score:.2f} standard errors;"
            f" marginals {mean_error:.4f}, or {mean_error / stderr:.2f};"
            f" {sum(row[-1] for row in rows)} flagged"
        )
    print(f"All {len(every)}: {root_mean_square(every):.2f} standard errors")


def published_log_z():
    """The error in log Z on three models of the UAI 2014 competition."""
    for name in ("CSP_11.uai", "ObjectDetection_11.uai", "ra.cnf.uai.gz"):
        path = data.FOLDER / "uai" / name
        if not path.exists():
            continue
        answer = path.with_name(name.removesuffix(".gz") + ".PR").read_text()
        published = float(answer.split()[-1]) * np.log(10)
        model = io.read_uai(path)
        start = time.process_time()
        found = inference.log_partition(model, method="ais", random_state=0)
        print(
            f"{name}: {found.value:.3f} +- {found.stderr:.3f} against {published:.3f},"
            f" in {time.process_time() - start:.1f} s"
        )
