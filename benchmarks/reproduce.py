"""Run the nine experiments of Parise & Welling: ``python -m benchmarks.reproduce``.

Tables and figures go to ``output/reproduce``. A killed run resumes from its cache.
"""

import time
from pathlib import Path

import pandas as pd

from sklearn_mrf import plots, study

OUTPUT = Path("output", "reproduce")
SEED = 0
FULLY_OBSERVED = {
    2: "FO-grid-N",
    3: "FO-grid-d",
    4: "FO-FC-s",
    5: "FO-grid-N-real",
    6: "FO-FC-s-real",
}
PANELS = ("bias", "variance", "frac_significant", "frac_normal")


def save(display, number):
    display.figure_.savefig(OUTPUT / f"figure-{number}.png", dpi=110)


def hidden_unit_display(results, letter, varied, title=None):
    """Put the two partly observed models on one set of axes."""
    names = [f"PO-FC-{letter}", f"PO-grid-{letter}"]
    summary = pd.concat(
        [results[name].summary.assign(estimator=name) for name in names]
    )
    return plots.StudyDisplay(summary, varied=varied, title=title)


def draw(results):
    surface = study.pseudo_likelihood_surface(random_state=SEED)
    save(plots.SurfaceDisplay(surface, meaning="Log pseudo-likelihood").plot(), 1)
    for number, name in FULLY_OBSERVED.items():
        # With exact last, each method has one colour in all the figures.
        summary = results[name].summary.sort_values(
            "estimator", key=lambda names: names == "exact", kind="stable"
        )
        display = plots.StudyDisplay(summary, varied=results[name].varied, title=name)
        save(display.plot(panels=PANELS), number)
    save(hidden_unit_display(results, "d", "d", "CD-5 with hidden units").plot(), 7)
    save(
        hidden_unit_display(results, "N", "n_samples", "CD-5 with hidden units").plot(),
        8,
    )
    for suffix, letter, varied in (("9a", "d", "d"), ("9b", "N", "n_samples")):
        save(
            hidden_unit_display(results, letter, varied).plot(panels=["frac_normal"]),
            suffix,
        )


def main():
    results = {}
    start = time.perf_counter()
    for name, experiment in study.EXPERIMENTS.items():
        in_paper = [method for method in experiment.estimators if method != "mcmc"]
        results[name] = study.run_experiment(
            name,
            estimators=in_paper,
            n_jobs=-1,
            random_state=SEED,
            memory=OUTPUT / "cache",
            verbose=1,
        )
        results[name].save(OUTPUT / name)
        print(f"\n{name}\n{results[name]}\n", flush=True)
    draw(results)
    print(
        f"Finished in {(time.perf_counter() - start) / 60:.1f} minutes; see {OUTPUT}."
    )


if __name__ == "__main__":
    main()
