"""The reported standard error beside the true scatter of the distance, on simulated features."""

import statistics

import torch
from torch import Tensor

from mutoscope.metrics.frechet import frechet_distance, moments
from mutoscope.metrics.frechet import standard_error

# As with a network's logits, a few directions hold most of the variance.
SCALES = 10 / torch.arange(1, 401) ** 0.75
REPEATS, ESTIMATES = 100, 6


def features(videos: Tensor, shift: float = 0) -> Tensor:
    """Four fifths of the variance lies between videos, and one fifth between the clips of a video."""
    of_videos, of_clips = torch.randn(2, len(videos), len(SCALES))
    return (0.8**0.5 * of_videos[videos] + 0.2**0.5 * of_clips + shift) * SCALES


def main() -> None:
    torch.manual_seed(0)
    print("| Real clips a video | Generated clips | Distance | True scatter | Reported |\n|---|---|---|---|---|")
    fake = torch.arange(256)
    for each in (1, 8):
        real = fake // each
        for name, shift in [("Same source", 0), ("Shifted", 1)]:
            pairs = [(features(real), features(fake, shift)) for _ in range(REPEATS)]
            distances = [float(frechet_distance(moments(a), moments(b))) for a, b in pairs]
            reported = statistics.mean(standard_error(a, real, b, fake) for a, b in pairs[:ESTIMATES])
            mean, scatter = statistics.mean(distances), statistics.stdev(distances)
            print(f"| {each} | {name} | {mean:.0f} | {scatter:.1f} | {reported:.1f} |", flush=True)


if __name__ == "__main__":
    main()
