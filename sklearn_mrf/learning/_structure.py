"""What a structure learner needs around it: rare columns, EM, CV and calibration."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.options import call_with
from .._utils.types import Ints
from ..models import BinaryModel
from ._calibrate import calibrate
from ._data import BinaryData
from ._finite import refuse_empty_cells, refuse_runaway
from ._fit import Fit
from ._isolate import fit_around
from ._missing import complete_rows, expectation_maximisation
from ._penalised import Penalised
from ._pseudo_likelihood import maximum_pseudo_likelihood
from ._selection import best_alpha, fold_weights


def learn_structure(
    learner: Callable[..., Fit[BinaryModel]],
    data: BinaryData,
    edges: Ints,
    *,
    alpha: float | str,
    **options: Any,
) -> Fit[BinaryModel]:
    """Return the fit. Its ``intercepts`` are the biases before any calibration."""
    seed, n_jobs, isolated = options["random_state"], options["n_jobs"], data.constant
    if isinstance(learner, Penalised) and learner.own_ebic and alpha == "ebic":
        # As IsingFit does: one case cannot support a standardised regression.
        minority = np.minimum(data.means, 1 - data.means) * data.observed
        isolated = isolated | (minority <= 1 + 1e-9)

    def learn(data: BinaryData, edges: Ints) -> Fit[BinaryModel]:
        data, edges = data.collapsed(), data.informative(edges)
        if isinstance(learner, Penalised) and alpha == 0:
            refuse_empty_cells(data, edges, option="alpha")

        def run(alpha: float | str) -> tuple[Fit[BinaryModel], BinaryData]:
            def step(rows: BinaryData, _: Fit | None) -> Fit[BinaryModel]:
                return call_with(learner, rows, edges, alpha=alpha, **options)

            return expectation_maximisation(data, step, seed, n_jobs)

        if isinstance(learner, Penalised) and alpha == "cv":
            # Folds are dealt before completing, so that no row is on both sides.
            guide = None if data.complete else run("ebic")[0].model

            def filled(rows: BinaryData) -> BinaryData:
                return (
                    rows if guide is None else complete_rows(guide, rows, seed, n_jobs)
                )

            folds = [
                (filled(data.reweighted(train)), filled(data.reweighted(test)))
                for train, test in fold_weights(
                    data.frequencies, options["n_folds"], seed
                )
            ]
            path = learner.validate(filled(data), folds, edges, options)
            fit, rows = run(best_alpha(path))
            fit = replace(fit, path=path)
        else:
            fit, rows = run(alpha)
        if isinstance(learner, Penalised) and alpha == 0:
            refuse_runaway(fit.model, rows, maximum_pseudo_likelihood, option="alpha")
        if fit.intercepts is None:
            fit = replace(fit, intercepts=fit.model.biases.copy())
        if options["calibrate"] and isinstance(learner, Penalised):
            return calibrate(fit, rows, seed, n_jobs)
        assert fit.intercepts is not None
        return replace(
            fit, model=fit.model._with(fit.model.edge_weights, fit.intercepts)
        )

    return fit_around(learn, data, edges, isolated)
