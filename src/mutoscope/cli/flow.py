"""`mutoscope flow`."""

from mutoscope.cli.parsing import as_command
from mutoscope.errors import UserError
from mutoscope.files import expand_home


def flow(
    run: str,
    first: str,
    second: str | None = None,
    *,
    out: str,
    disparity: bool = False,
    scale: float | None = None,
    device: str = "auto",
) -> None:
    """Optical flow between two images or along a video, or the disparity of a stereo pair.

    Args:
        run: A geometry run, a checkpoint or an export.
        first: The first or left image, or a video.
        second: The second or right image or video.
        out: For two images, a .flo file or a picture. For a video, a .mp4, a .gif, or a new folder of .flo files.
        disparity: Find d, where left(x) = right(x - d). A .flo file holds it as its x.
        scale: Pixels that get the fullest colour: by default a pair's own, or a fiftieth of a video's width.
        device: cpu, cuda, cuda:1, mps or auto.
    """
    from mutoscope.devices import pick_device
    from mutoscope.inference.flow import write_flows
    from mutoscope.inference.trained import load_flownet

    one, other = expand_home(first), None if second is None else expand_home(second)
    if expand_home(out).resolve() in {path.resolve() for path in (one, other) if path}:
        raise UserError(f"{out} is an input, and would be lost. Give --out another name.")
    network = load_flownet(run).to(pick_device(device))
    print(write_flows(network, one, other, "disparity" if disparity else "flow", out, scale))


main = as_command(flow)
