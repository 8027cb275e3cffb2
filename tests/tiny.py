"""Networks, trainers and command lines that are small enough for tests."""

import torch
from lightning import Trainer

from mutoscope import SVGANModule, nets

NETWORKS = ("generator", "image_discriminator", "video_discriminator")
TINY = [
    *(f"--model.{network}.width=2" for network in NETWORKS),
    *["--data.size=32", "--data.batch_size=2", "--data.score_clips=4"],
    *["--trainer.max_steps=2", "--trainer.accelerator=cpu", "--trainer.default_root_dir=run"],
]


def tiny_module(backbone="mocogan", width=2, frames=16, **options):
    if backbone == "layered":
        image, video = nets.G3ANImageDiscriminator(32, width), nets.MotionDiscriminator(width)
        return SVGANModule(nets.LayeredGenerator(32, frames, width), image, video, **options)
    if backbone == "g3an":
        image, video = nets.G3ANImageDiscriminator(32, width), nets.G3ANVideoDiscriminator(32, frames, width)
        return SVGANModule(nets.G3ANGenerator(32, frames, width), image, video, **options)
    image, video = nets.MoCoGANImageDiscriminator(width), nets.MoCoGANVideoDiscriminator(32, frames, width)
    return SVGANModule(nets.MoCoGANGenerator(32, frames, width), image, video, **options)


def quiet_trainer(*callbacks, **options):
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    defaults = {"accelerator": "cpu", "devices": 1, "limit_val_batches": 0}
    return Trainer(callbacks=list(callbacks), **quiet | defaults | options)


def stored_weights(run, name="last"):
    return torch.load(f"{run}/checkpoints/{name}.ckpt", map_location="cpu", weights_only=True)["state_dict"]


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)
