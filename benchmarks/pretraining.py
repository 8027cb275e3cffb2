"""What pretrain/quick learns from a folder's videos, beside its untrained control and other encoders. It resumes.

The labels are hidden from pre-training. Each encoder is then probed with whole groups left out. Settings were chosen on
every other group, in the order of their names, so the accuracy is also given for those groups and for the rest.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GroupKFold

from benchmarks.encoders import Runs
from mutoscope import embed_videos
from mutoscope.metrics.predictions import Predictions
from mutoscope.metrics.svm import penalty_from_spread

FEW, FOLDS = 5, 10


def with_few_labels(run: Path, root: Path, tested: Predictions) -> float:
    """Return the accuracy of ridge regression on only a few videos a class, from outside the tested groups."""
    features = embed_videos(run, [root / name for name in tested.videos]).features.astype(np.float64)
    features -= features.mean(0)
    gram, penalty, targets = features @ features.T, penalty_from_spread(features), np.eye(len(tested.classes))
    random, right = np.random.default_rng(0), 0
    for rest, fold in GroupKFold(FOLDS if len(set(tested.groups)) > FOLDS else 3).split(gram, groups=tested.groups):
        by_class = (random.permutation(rest[tested.labels[rest] == label]) for label in range(len(tested.classes)))
        few = np.concatenate([videos[:FEW] for videos in by_class])
        ridge = KernelRidge(1 / penalty, kernel="precomputed").fit(gram[few][:, few], targets[tested.labels[few]])
        right += (ridge.predict(gram[fold][:, few]).argmax(1) == tested.labels[fold]).sum()
    return right / len(gram)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, help="class folders")
    parser.add_argument("--groups", required=True, help="a CSV file or a pattern")
    parser.add_argument("--out", type=Path, default=Path("runs/pretraining"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--also", nargs="*", default=[], help="other encoders to probe")


def run(options: Namespace) -> None:
    runs, root = Runs(options.out, []), options.videos

    def probe(name: str, encoder: object, *more: str) -> None:
        data = f"--data.root={root}", f"--data.groups={options.groups}"
        result = runs.test(
            f"probe-{name}", "-c=scene/folder", "--model.head=ridge", *data, f"--model.init_from={encoder}", *more
        )
        tested = Predictions.read((folder := options.out / f"probe-{name}") / "scores.npz")
        right, tuning = tested.predicted == tested.labels, np.isin(tested.groups, np.unique(tested.groups)[::2])
        shares = result["accuracy"], right[tuning].mean(), right[~tuning].mean(), with_few_labels(folder, root, tested)
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)

    print(f"| Encoder | All | Tuning half | Other half | {FEW} labelled a class |\n|---|---|---|---|---|")
    for seed in range(options.seeds):
        encoder = runs.fit(f"seed-{seed}", "-c=pretrain/quick", f"--data.root={root}", f"--seed_everything={seed}")
        probe(f"seed-{seed}", encoder)
        if seed == 0:
            probe("untrained", encoder, "--model.untrained=true")
    for encoder in options.also:
        probe(Path(encoder).name, encoder)
