"""FVD between one draw of real clips and a second draw that is spoiled in various ways."""

import argparse
from functools import partial

import torch
from torch import Tensor

from mutoscope import ClipDataModule
from mutoscope.batches import to_uint8, to_unit
from mutoscope.data.clips.draws import draw_distinct_clips, read_clips
from mutoscope.devices import pick_device
from mutoscope.host import keep_freed_memory
from mutoscope.metrics import FrechetVideoDistance, VideoInceptionScore, load_i3d
from mutoscope.metrics.i3d import cached_features

FRAMES, STRIDE = 16, 2


def noisy(clips: Tensor, sigma: float) -> Tensor:
    return to_uint8(to_unit(clips) + sigma * torch.randn(clips.shape))


DISTORTIONS = {
    "None": lambda clips: clips,
    **{f"Gaussian noise, σ = {sigma}": partial(noisy, sigma=sigma) for sigma in (0.02, 0.05, 0.1, 0.2)},
    "Frozen on the first frame": lambda clips: clips[:, :1].expand_as(clips),
    "Frames shuffled": lambda clips: torch.stack([clip[torch.randperm(FRAMES)] for clip in clips]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="Videos, such as the Weizmann strips")
    parser.add_argument("--clips", type=int, default=72)
    parser.add_argument("--weights")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    keep_freed_memory()
    network, device = load_i3d(args.weights), pick_device(args.device)
    videos = ClipDataModule(args.folder, size=64, frames=FRAMES, stride=STRIDE).videos
    drawn = draw_distinct_clips(videos.lengths, 2 * args.clips, FRAMES, [STRIDE], seed=0)
    reference, others = read_clips(videos, drawn, FRAMES).chunk(2)

    def features(clips: Tensor) -> Tensor:
        return torch.cat([cached_features(network, batch, device) for batch in clips.split(8)])

    print("| Distortion | FVD | IS |\n|---|---|---|")
    for name, distort in DISTORTIONS.items():
        torch.manual_seed(0)
        distorted, fvd, inception = features(distort(others)), FrechetVideoDistance(), VideoInceptionScore()
        fvd.update(features=features(reference), real=True)
        fvd.update(features=distorted, real=False)
        inception.update(features=distorted)
        print(f"| {name} | {fvd.compute():.0f} | {inception.compute():.2f} |", flush=True)


if __name__ == "__main__":
    main()
