"""The classifier's calibration."""

import time
from collections import defaultdict

import numpy as np
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_mrf import BoltzmannMachine, GaussianMRF, MixedMRF, MRFClassifier, datasets

from .. import data
from .tables import with_gaps

SPLITTERS = {
    "in order": StratifiedKFold(3),
    "shuffled": StratifiedKFold(3, shuffle=True, random_state=0),
}


def imbalanced(X, y):
    """Keep one row in six of each even class."""
    kept = (y % 2 == 1) | (np.arange(len(y)) % 6 == 0)
    return X[kept], y[kept]


def three_folds(name, density, X, y):
    for order, splitter in SPLITTERS.items():
        for calibrate in (False, True):
            classifier = MRFClassifier(density, calibrate=calibrate, random_state=0)
            scoring = ["neg_log_loss", "accuracy"]
            start = time.process_time()
            scores = cross_validate(classifier, X, y, cv=splitter, scoring=scoring)
            seconds = (time.process_time() - start) / 3
            print(
                f"{name}, {order}, {calibrate=}:"
                f" log loss {-scores['test_neg_log_loss'].mean():.3f},"
                f" accuracy {scores['test_accuracy'].mean():.3f},"
                f" {seconds:.1f} CPU s a fold",
                flush=True,
            )


def small_tables():
    """Three-fold log loss and accuracy of Gaussian fields."""
    cancer = load_breast_cancer(return_X_y=True)
    three_folds("Breast cancer", GaussianMRF(), *cancer)
    three_folds("Breast cancer, imbalanced", GaussianMRF(), *imbalanced(*cancer))
    three_folds("Wine", GaussianMRF(), *load_wine(return_X_y=True))
    three_folds("Iris", GaussianMRF(), *load_iris(return_X_y=True))


def grey_digits():
    """The same, where many pixels hardly vary within a class."""
    three_folds("Grey digits", GaussianMRF(), *load_digits(return_X_y=True))


def binary_digits():
    """The same for Boltzmann machines."""
    three_folds("Binary digits", BoltzmannMachine(), *datasets.load_binary_digits())


def visits(n_subjects, n_visits, correlation, rng):
    """Subjects of two classes, each with a random effect and a run of rows."""
    groups = np.arange(n_subjects).repeat(n_visits)
    y = groups % 2
    effects = rng.normal(0, np.sqrt(correlation), (n_subjects, 10))
    noise = rng.normal(0, np.sqrt(1 - correlation), (len(y), 10))
    return 0.6 * y[:, None] + effects[groups] + noise, y, groups


def subjects():
    """Log loss on new subjects, over 20 tables, by what the classifier can know."""
    rng = np.random.default_rng(0)
    X_new, y_new, _ = visits(5000, 1, 0, rng)
    classifier = MRFClassifier(GaussianMRF("exact"))
    for design in ((24, 20, 0.5), (12, 50, 0.3), (60, 10, 0.5), (24, 20, 0)):
        losses = defaultdict(list)
        for _ in range(20):
            X, y, groups = visits(*design, rng)
            shuffled = rng.permutation(len(y))
            for name, order, labels in (
                ("shuffled", shuffled, None),
                ("sorted by a score", X.sum(axis=1).argsort(), None),
                ("in runs", np.arange(len(y)), None),
                ("shuffled with groups", shuffled, groups[shuffled]),
            ):
                classifier.fit(X[order], y[order], groups=labels)
                losses[name].append(log_loss(y_new, classifier.predict_proba(X_new)))
        means = ", ".join(f"{name} {np.mean(losses[name]):.3f}" for name in losses)
        print(f"Subjects, visits and correlation {design}: {means}", flush=True)


def items(sizes, n_columns, rng):
    """Yes/no answers that share a trait, in two classes of these sizes."""
    y = rng.permutation(np.arange(2).repeat(sizes))
    traits = rng.normal(size=(len(y), 1)) + rng.normal(size=(len(y), n_columns))
    return 1.0 * (traits + np.outer(y, np.resize([0.7, -0.7], n_columns)) > 0.8), y


def balanced_loss(fit, trained_on, X, y):
    """Return the log loss as if both classes were as common, in training and after."""
    chances = fit.predict_proba(X) / np.bincount(trained_on)
    chances /= chances.sum(axis=1, keepdims=True)
    return log_loss(y, chances, sample_weight=1 / np.bincount(y)[y])


def copies(n_tables=20):
    """What random copies cost, and what it would cost to take such rows for copies.

    Rows drawn with replacement are also a true sample, of the table that they came
    from. So each fit is scored in both populations.
    """
    rng = np.random.default_rng(0)
    ours = MRFClassifier(BoltzmannMachine())
    peers = LogisticRegression(), CalibratedClassifierCV(LogisticRegression())
    for n_columns in (4, 6, 8):
        new = items([10_000, 10_000], n_columns, rng)
        losses = defaultdict(list)
        for _ in range(n_tables):
            X, y = items([600, 40], n_columns, rng)
            drawn = rng.integers(len(y), size=len(y))
            for name, fit, rows, options in (
                ("ours, no copies", ours, slice(None), {}),
                ("ours", ours, drawn, {}),
                ("ours with groups", ours, drawn, {"groups": drawn}),
                *((f"{peer}, no copies", peer, slice(None), {}) for peer in peers),
                *((str(peer), peer, drawn, {}) for peer in peers),
            ):
                fit.fit(X[rows], y[rows], **options)
                both = [balanced_loss(fit, y[rows], *test) for test in (new, (X, y))]
                losses[name].append(both)
        for name, values in losses.items():
            as_copies, as_sample = np.mean(values, axis=0)
            print(
                f"{n_columns} columns, {name}: {as_copies:.3f} on new cases,"
                f" {as_sample:.3f} on the table drawn from",
                flush=True,
            )


def confidence(name, density, X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.4, random_state=0)
    for trained in (0, 0.3):
        classifier = MRFClassifier(density, random_state=0)
        classifier.fit(with_gaps(X, trained, np.random.default_rng(0)), y)
        for tested in (0, 0.05, 0.5, 0.9):
            rows = with_gaps(X_test, tested, np.random.default_rng(1))
            chances = classifier.predict_proba(rows)
            print(
                f"{name}, {trained:.0%} missing at fit and {tested:.0%} after:"
                f" confidence {chances.max(axis=1).mean():.3f},"
                f" accuracy {np.mean(chances.argmax(axis=1) == y_test):.3f},"
                f" log loss {log_loss(y_test, chances):.3f}",
                flush=True,
            )


def gaps():
    """Mean confidence against accuracy, as cells go missing."""
    confidence("Breast cancer", GaussianMRF(), *load_breast_cancer(return_X_y=True))
    confidence("Grey digits", GaussianMRF(alpha=0.1), *load_digits(return_X_y=True))
    X, y = datasets.load_binary_digits()
    # The four middle columns of every other line, so that most sums are exact.
    middle = X.reshape(-1, 8, 8)[:, ::2, 2:6].reshape(len(X), -1)
    confidence("16 binary pixels", BoltzmannMachine("pl"), middle, y)


def spikes():
    """Two stimuli, from 100 cells that are 2.5% on and share an input."""
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(np.log(0.02), 0.6, (2, 100)))
    loadings = rng.uniform(0.2, 0.4, 100)
    y = rng.integers(0, 2, 45_000)
    common = rng.normal(size=(len(y), 1)) * loadings
    drive = common + rng.normal(size=(len(y), 100)) * np.sqrt(1 - loadings**2)
    X = (drive > stats.norm.isf(rates)[y]).astype(np.float64)
    for classifier in (
        LogisticRegression(),
        MRFClassifier(BoltzmannMachine(), random_state=0),
        MRFClassifier(BoltzmannMachine("pl"), random_state=0),
    ):
        start = time.process_time()
        chances = classifier.fit(X[5000:], y[5000:]).predict_proba(X[:5000])
        print(
            f"{classifier}: accuracy {np.mean(chances.argmax(axis=1) == y[:5000]):.3f},"
            f" log loss {log_loss(y[:5000], chances):.3f},"
            f" {time.process_time() - start:.1f} CPU s",
            flush=True,
        )


def heart():
    """Mixed fields beside logistic regression, on text with and without gaps."""
    if (table := data.read("mixed/heart")) is None:
        return
    y = table.pop("disease")
    words = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    encoder = make_column_transformer(
        (words, ["cp", "restecg", "slope", "thal"]),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    classifiers = {
        "MixedMRF": MRFClassifier(MixedMRF(kinds={"ca": "ordinal"}), random_state=0),
        "Logistic regression": make_pipeline(encoder, LogisticRegression()),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for share in 0, 0.15:
        X = table.mask(np.random.default_rng(0).random(table.shape) < share)
        for name, classifier in classifiers.items():
            scoring = ["neg_log_loss", "accuracy"]
            scores = cross_validate(classifier, X, y, cv=folds, scoring=scoring)
            print(
                f"{name}, {share:.0%} gaps:"
                f" log loss {-scores['test_neg_log_loss'].mean():.3f},"
                f" accuracy {scores['test_accuracy'].mean():.3f}",
                flush=True,
            )
