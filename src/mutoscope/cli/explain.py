"""`mutoscope explain`."""

from mutoscope.cli.parsing import as_command
from mutoscope.text import printable


def explain(
    run: str, *videos: str, out: str, label: str | None = None, device: str = "auto", trust_code: bool = False
) -> None:
    """Draw a class activation map over a video: red where the evidence for the class is strongest.

    Args:
        run: A fine-tuned or probed run, a checkpoint or an export.
        videos: Videos, folders of them, or .txt files with one a line.
        out: A .mp4 or .gif, or a .png of eight frames, to write or replace. For several videos, a new folder.
        label: The class to show: by default, the predicted one.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
    """
    from mutoscope.inference.explain import explain_videos

    for path, caption in explain_videos(run, videos, out, label, device, trust_code):
        print(printable(f"{path}  {caption}"))


main = as_command(explain)
