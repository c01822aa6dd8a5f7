"""A first tour, run by ``make demo``: complete digits, then compare four learners."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import train_test_split

from sklearn_mrf import BoltzmannMachine, bias_variance_study, datasets

X, _ = datasets.load_binary_digits()
train, test = train_test_split(X, test_size=200, random_state=0)
machine = BoltzmannMachine(l2=3, random_state=0).fit(train)
print(f"Held-out log-likelihood of the digits: {machine.score(test):.2f} nats")

halves = test.copy()
halves[:, 32:] = np.nan
filled = machine.transform(halves)
true_half = test[:, 32:]
right = np.mean((filled[:, 32:] > 0.5) == true_half)
guessed = np.mean((train[:, 32:].mean(axis=0) > 0.5) == true_half)
print(f"Hidden pixels right: {right:.1%}, against {guessed:.1%} from the mean image\n")

truth = datasets.make_grid_model(4, 4, d=1.5, random_state=0)
result = bias_variance_study(
    truth,
    ["exact", "pl", "cd", "pmm"],
    [2000, 6000, 20000],
    n_datasets=40,
    n_jobs=-1,
    random_state=0,
    verbose=1,
)
columns = ["bias", "variance", "cramer_rao", "frac_significant", "fit_time", "n_failed"]
table = result.summary.set_index(["n_samples", "estimator"])[columns]
print(table.to_string(float_format="{:.3g}".format))

figure = plt.figure(figsize=(11, 6.8), layout="constrained")
top, bottom = figure.subfigures(2, height_ratios=[1, 1.15])
top.suptitle("A Boltzmann machine fills in the lower half of unseen digits")
colours = plt.get_cmap("gray_r").with_extremes(bad="#9ecae1")
rows = {"Given": halves, "Filled": filled, "Truth": test}
for axes, (name, images) in zip(top.subplots(3, 12), rows.items(), strict=True):
    for ax, image in zip(axes, images, strict=False):
        ax.imshow(image.reshape(8, 8), cmap=colours, vmin=0, vmax=1)
        ax.set(xticks=[], yticks=[])
    axes[0].set_ylabel(name)
bottom.suptitle("Four learners against a known 4 x 4 grid: only PMM stays biased")
result.plot(bottom.subplots(1, 3))

path = Path("output", "demo.png")
path.parent.mkdir(exist_ok=True)
plt.savefig(path, dpi=120)
print(f"\nSaved {path}")
