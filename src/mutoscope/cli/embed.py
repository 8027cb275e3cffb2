"""`mutoscope embed`."""

from typing import Literal

from mutoscope.cli.parsing import as_command
from mutoscope.errors import UserError
from mutoscope.files import expand_home, output_suffix, replacing


def embed(
    run: str,
    *videos: str,
    out: str,
    discriminator: Literal["video", "image"] = "video",
    device: str = "auto",
    trust_code: bool = False,
) -> None:
    """One vector a video: the encoder's last convolution, averaged over space and time, at unit length.

    Args:
        run: Any run folder, checkpoint or export; or i3d or resnet18.
        videos: Videos, folders of them, or .txt files with one a line.
        out: A .npz file to write or replace, with `features` and `paths`.
        discriminator: Which of a GAN's two to use.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
    """
    if output_suffix(out) != ".npz":
        raise UserError(f"Can't write {out}. Give --out a name that ends in .npz.")
    import numpy as np

    from mutoscope.inference.videos import embed_videos

    with replacing(expand_home(out)) as partial, partial.open("wb") as file:  # a bad place fails at once
        embedded = embed_videos(run, videos, discriminator=discriminator, device=device, trust_code=trust_code)
        np.savez(file, features=embedded.features, paths=embedded.paths, skipped=np.array(list(embedded.skipped), str))
    print(out)


main = as_command(embed)
