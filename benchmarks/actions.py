"""Name the actions in generated clips, with a probe on I3D's features of real ones. For a label, check that too."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mutoscope import load_generator
from mutoscope.batches import to_uint8
from mutoscope.clips import stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.store import cut_stored
from mutoscope.data.clips import open_videos
from mutoscope.data.labelled.tables import index_labelled
from mutoscope.devices import pick_device
from mutoscope.metrics.i3d import cached_features, load_i3d
from mutoscope.nets import LabelGenerator, VideoGenerator, generate

LEAST_SHARE = 0.02  # below it, the probe's own mistakes would find a class


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="class folders of real videos")
    parser.add_argument("runs", nargs="+", help="generators that learned from clips of one kind")
    parser.add_argument("--clips", type=int, default=256, help="real ones, and generated ones of each run")


def run(options: Namespace) -> None:
    network, device = load_i3d(), pick_device("auto")
    generators = {name: load_generator(name).generator for name in options.runs}
    spec = generators[options.runs[0]].clip_spec
    store, _, labels = open_videos(index_labelled(options.data, None, None, "unlabelled"), spec)
    chosen = distinct_clips(store.lengths, options.clips, spec, seed=0)
    real = cached_features(network, stack_clips(cut_stored(store, chosen, spec.frames), spec, len(chosen)), device)
    videos = [clip.video for clip in chosen]
    truth, probe = np.take(labels, videos), make_pipeline(StandardScaler(), RidgeClassifier(100))
    accuracy = cross_val_score(probe, real, truth, groups=videos, cv=GroupKFold(min(10, len(set(videos))))).mean()
    probe.fit(real, truth)
    print(f"The probe names {accuracy:.0%} of real clips from videos that it has not seen.")

    def named(generator: VideoGenerator, ids: range) -> np.ndarray:
        clips = torch.cat(
            [to_uint8(generate(generator, ids[start : start + 16], 0)) for start in range(0, len(ids), 16)]
        )
        return probe.predict(cached_features(network, clips, device))

    for name, generator in generators.items():
        if isinstance(generator, LabelGenerator):
            each = options.clips // len(generator.classes)
            shares = {
                label: np.mean(named(generator.with_label(label), range(n * each, (n + 1) * each)) == label)
                for n, label in enumerate(generator.classes)
            }
            summary = f"the probe agrees with the label in {np.mean(list(shares.values())):.0%}"
        else:
            found = named(generator, range(options.clips))
            shares = {label: np.mean(found == label) for label in probe.classes_}
            summary = f"{sum(share >= LEAST_SHARE for share in shares.values())} of {len(shares)} classes"
        print(f"{name}: {summary}: {', '.join(f'{label} {share:.0%}' for label, share in shares.items())}")
