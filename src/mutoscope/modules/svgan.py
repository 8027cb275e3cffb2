"""Self-supervised video GANs (Hyun, Kim and Heo, CVPR 2021)."""

from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from mutoscope.clips import as_size
from mutoscope.errors import UserError, require_at_least
from mutoscope.losses.svgan import LossAndAccuracy
from mutoscope.models import load_gan
from mutoscope.modules import pretext
from mutoscope.modules.discriminator import MultiTaskDiscriminator, feature_shape
from mutoscope.modules.gan import Condition, VideoGAN, frozen, gan_step
from mutoscope.nets import (
    Discriminator,
    MoCoGANGenerator,
    MoCoGANImageDiscriminator,
    MoCoGANVideoDiscriminator,
    VideoGenerator,
)
from mutoscope.nets.network import Network, build
from mutoscope.transforms.clips import randint, take


class SVGANModule(VideoGAN):
    """A video GAN whose two discriminators each also solve a pretext task.

    Args:
        generator: The network that makes clips; if none, MoCoGAN's.
        image_discriminator: The discriminator of single frames; if none, MoCoGAN's.
        video_discriminator: The discriminator of whole clips; if none, MoCoGAN's.
        lambda_d: Weight of the pretext losses on real clips, in the discriminators' updates.
        lambda_g: Weight of the pretext losses on generated clips, in the generator's update.
        image_task: The image discriminator's task: appearance contrastive learning, rotation prediction or none.
        video_task: The video discriminator's task: the puzzle on whole clips, on single segments, or none.
        temperature: τ of the contrastive loss.
        temporal_sampling: Contrast two distant frames. If false, contrast two views of one frame.
        literal_contrastive: Leave the positive pair out of the denominator, as Equation 2 is printed.
        segment_crop: Give each segment of the puzzle its own random crop.
        optimizer: Adam, as published, or SOAP, which learns more from each step.
        learning_rate: The size of the optimizer's steps.
        betas: How slowly the optimizer forgets the gradients' mean and their square.
        weight_decay: The share of a weight that is added to its gradient.
        diff_augment: Shift and recolour real and generated clips for the discriminators: a mild DiffAugment.
        average_decay: Sample from a running average of the generator, with this decay. 0 keeps no average.
        image_frames: Frames of each clip that the image discriminator sees.
        image_gain: Multiplies the image discriminator's logits, whose size spectral norm bounds.
        video_learning_factor: Multiplies the video discriminator's learning rate.
        video_share: The share of a batch's clips that the video discriminator sees. It takes most of a step's time.
        compile: Use torch.compile. By default, on a GPU when the run is long enough to repay it.
        cuda_graph: On one GPU, replay each step as a CUDA graph, if every network is `capturable`.
        sparse_frames: Train on only these frames, counted from a random one of each clip, as in [0,1,3,7]. Close frames
            are much alike, so this saves most of a step where a generator can draw single frames.
        condition: What steers generation: nothing, a clip's class, or its first frame.
        classes: Their names, for a loader that has no datamodule to give them.
        init_from: A GAN's run, checkpoint or export to fine-tune. Its networks take the place of those named here.
    """

    offsets: Tensor

    def __init__(
        self,
        generator: VideoGenerator | None = None,
        image_discriminator: Discriminator | None = None,
        video_discriminator: Discriminator | None = None,
        lambda_d: float = 1.0,
        lambda_g: float = 0.1,
        image_task: Literal["appearance", "rotation", "none"] = "appearance",
        video_task: Literal["puzzle", "segments", "none"] = "puzzle",
        temperature: float = 0.07,
        temporal_sampling: bool = True,
        literal_contrastive: bool = False,
        segment_crop: bool = False,
        optimizer: Literal["adam", "soap"] = "adam",
        learning_rate: float = 2e-4,
        betas: tuple[float, float] = (0.5, 0.999),
        weight_decay: float = 1e-5,
        diff_augment: bool = False,
        average_decay: float = 0.0,
        image_frames: int = 1,
        image_gain: float = 1.0,
        video_learning_factor: float = 1.0,
        video_share: float = 1.0,
        compile: bool | None = None,
        cuda_graph: bool = True,
        sparse_frames: list[int] | None = None,
        condition: Condition = "none",
        classes: list[str] | None = None,
        init_from: str | Path | None = None,
    ) -> None:
        require_at_least(
            0, lambda_d=lambda_d, lambda_g=lambda_g, learning_rate=learning_rate, weight_decay=weight_decay
        )
        require_at_least(
            1e-3, temperature=temperature, image_gain=image_gain, video_learning_factor=video_learning_factor
        )
        if not all(0 <= decay < 1 for decay in (*betas, average_decay)):
            raise UserError(f"betas and average_decay must be from 0 to below 1, not {betas} and {average_decay}.")
        require_at_least(1, image_frames=image_frames)
        if not 0 < video_share <= 1:
            raise UserError(f"video_share must be above 0 and at most 1, not {video_share}.")
        if init_from is not None:
            generator, image_discriminator, video_discriminator = load_gan(init_from)
        generator = _built(VideoGenerator, generator) or MoCoGANGenerator()
        size, frames = as_size(generator.size), generator.frames
        if sparse_frames is not None:
            if len(offsets := sorted(set(sparse_frames))) < 2 or offsets[0] < 0 or offsets[-1] >= frames:
                raise UserError(f"sparse_frames must be two or more of the frames 0 to {frames - 1}, not {offsets}.")
            frames = len(offsets)
        image = _built(Discriminator, image_discriminator) or MoCoGANImageDiscriminator()
        video = _built(Discriminator, video_discriminator) or MoCoGANVideoDiscriminator(generator.size, frames)

        image_channels, *_ = feature_shape(image, 3, *size)
        video_channels, steps, *_ = feature_shape(video, frames, 3, *size)
        image_tasks = {
            "appearance": lambda: pretext.AppearanceContrast(
                image_channels, temperature, temporal_sampling, literal_contrastive
            ),
            "rotation": lambda: pretext.RotationPrediction(image_channels),
            "none": lambda: None,
        }
        video_tasks = {
            "puzzle": lambda: pretext.TemporalPuzzle(video_channels, steps, frames, segment_crop),
            "segments": lambda: pretext.SegmentPuzzle(video_channels, frames, segment_crop),
            "none": lambda: None,
        }
        tasks = (image_tasks[image_task](), video_tasks[video_task]()) if lambda_d or lambda_g else (None, None)
        discriminators = {
            "image": MultiTaskDiscriminator(
                image, tasks[0], image_channels, diff_augment, frames=min(image_frames, frames), gain=image_gain
            ),
            "video": MultiTaskDiscriminator(video, tasks[1], video_channels, diff_augment, share=video_share),
        }
        super().__init__(generator, discriminators, average_decay, condition, classes)
        self.train()
        self.lambda_d, self.lambda_g = lambda_d, lambda_g
        self.starts = sparse_frames and generator.frames - max(sparse_frames)
        self.register_buffer("offsets", torch.tensor(offsets) if sparse_frames else None, persistent=False)

        # Networks are stored as recipes, so that a checkpoint holds plain data alone.
        networks = {"generator": generator, "image_discriminator": image, "video_discriminator": video}
        self.save_hyperparameters(ignore=[*networks, "init_from"])
        self.hparams.update({name: network.recipe() for name, network in networks.items()})

    @gan_step
    def training_step(self, real: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        times = randint(real, self.starts)[:, None] + self.offsets if self.starts else None
        real = real if times is None else take(real, times)
        fake, own_losses = self.generator.sample_with_losses(len(real), labels, times)  # one pass serves both equations
        metrics = dict(own_losses)

        # Equation 4: each discriminator learns to tell real from fake, and to solve its task on real clips.
        for name, discriminator in self.discriminators.items():
            loss = metrics[f"loss/{name}_discriminator"] = discriminator.discriminator_loss(real, fake.detach(), labels)
            if discriminator.task is not None and self.lambda_d:
                solved = discriminator.pretext(real, real=True)
                loss = loss + self.lambda_d * solved.loss
                metrics |= _named(solved, discriminator.task.name)
            self.minimize(discriminator, loss)

        # Equation 5: the generator learns to fool both, and to make clips on which their tasks are easy.
        with frozen(self.discriminators.values()):
            image, video = self.discriminators.values()
            loss = metrics["loss/generator"] = image.generator_loss(fake, labels) + video.generator_loss(fake, labels)
            for discriminator in (image, video):
                if discriminator.task is not None and self.lambda_g:
                    solved = discriminator.pretext(fake, real=False)
                    loss = loss + self.lambda_g * solved.loss
                    metrics |= _named(solved, f"{discriminator.task.name}_generated")
            self.minimize(self.generator, sum(own_losses.values(), loss))
        return {name: metric.detach() for name, metric in metrics.items()}


def _named(solved: LossAndAccuracy, name: str) -> dict[str, Tensor]:
    return {f"loss/{name}": solved.loss, f"accuracy/{name}": solved.accuracy}


def _built[N: Network](kind: type[N], given: Any) -> N | None:
    """Return the network, built if `load_from_checkpoint` has passed its recipe."""
    return build(kind, given) if isinstance(given, dict) else given
