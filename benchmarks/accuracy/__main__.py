"""Slow statistical results: ``python -m benchmarks.accuracy [part ...]``."""

import sys

from . import (
    annealing,
    centrality,
    checks,
    classifier,
    comparison,
    densities,
    gaussian_graphs,
    intervals,
    ising_graphs,
    learners,
    levels,
    mixed_graphs,
    ordinal,
    pair_intervals,
    resampling,
)

PARTS = {
    part.__name__: part
    for part in (
        densities.density,
        densities.digits,
        densities.sweep,
        densities.clusters,
        densities.likes,
        annealing.annealing,
        centrality.centrality_intervals,
        checks.false_alarms,
        checks.detection,
        classifier.small_tables,
        classifier.grey_digits,
        classifier.binary_digits,
        classifier.subjects,
        classifier.gaps,
        classifier.spikes,
        classifier.heart,
        comparison.comparison_nulls,
        comparison.comparison_designs,
        comparison.comparison_power,
        comparison.comparison_mixed,
        gaussian_graphs.gaussian_edges,
        gaussian_graphs.gaussian_predictions,
        gaussian_graphs.heavy_tails,
        gaussian_graphs.shared_factors,
        intervals.summary,
        intervals.summary_of_huge_tables,
        intervals.summary_of_noise,
        intervals.summary_of_few_rows,
        intervals.coverage,
        intervals.missing,
        ising_graphs.ising_edges,
        ising_graphs.ising_held_out,
        learners.efficiency,
        learners.hidden,
        levels.level_annealing,
        levels.published_log_z,
        mixed_graphs.mixed_edges,
        mixed_graphs.mixed_designs,
        mixed_graphs.mixed_tails,
        mixed_graphs.mixed_pairs,
        ordinal.ordinal_edges,
        ordinal.ordinal_intervals,
        ordinal.ordinal_comparisons,
        pair_intervals.gaussian_pairs,
        pair_intervals.binary_pairs,
        pair_intervals.wide_pairs,
        pair_intervals.other_pairs,
        pair_intervals.pair_times,
        resampling.bootstrap_of_defaults,
        resampling.bootstrap_of_sizes,
        resampling.stability_of_defaults,
        resampling.machine_summary_under_designs,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
