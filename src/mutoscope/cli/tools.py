"""The commands `flow`, `export`, `examples`, `presets` and `cache`."""

from json import dumps

from rich.filesize import decimal

from mutoscope.errors import UserError
from mutoscope.files import expand_home, output_suffix, require_empty
from mutoscope.storage import presets as shipped
from mutoscope.storage.cache import CacheFolder, cache_folders, cache_root, clear_folder
lazy from mutoscope.data.examples import write_examples
lazy from mutoscope.devices import pick_device
lazy from mutoscope.inference.flow import write_flows
lazy from mutoscope.inference.onnx import export_onnx
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.models import load_flownet
lazy from mutoscope.storage.networks import read_stored, write_export


def flow(
    run: str,
    first: str,
    second: str | None = None,
    *,
    out: str,
    disparity: bool = False,
    scale: float | None = None,
    overwrite: bool = False,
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
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
    """
    one, other = expand_home(first), None if second is None else expand_home(second)
    with guarding(out, "flow", filter(None, (one, other)), overwrite):
        network = load_flownet(run).to(pick_device(device))
        print(write_flows(network, one, other, "disparity" if disparity else "flow", out, scale))


def export(run: str, *, out: str, overwrite: bool = False, trust_code: bool = False) -> None:
    """Save a run's network as safetensors and JSON, which other commands take in place of the run.

    Args:
        run: A run folder or a checkpoint.
        out: A new folder. For a classifier, also a .onnx file, which runs without mutoscope or torch.
        overwrite: Let --out replace a .onnx file that this command didn't write.
        trust_code: For ONNX, let a run import classes from outside mutoscope.
    """
    if output_suffix(out) != ".onnx":
        print(write_export(read_stored(run), out))
        return
    with guarding(out, "export", overwrite=overwrite):
        export_onnx(run, expand_home(out), trust_code)
    print(out)


def examples(*, out: str = "examples") -> None:
    """Draw small videos of a mouse, with labels, on which to try the manual's commands.

    Args:
        out: A new folder.
    """
    require_empty(folder := expand_home(out))
    write_examples(folder)
    print(folder)


def presets() -> None:
    """List the presets that -c takes."""
    found = shipped.presets()
    for name, path in found.items():
        print(f"{name:{max(map(len, found))}}  {shipped.summary(path)}")


def cache(*, clear: bool = False, json: bool = False) -> None:
    """List what the cache holds: a line for each kind and setting. MUTOSCOPE_CACHE moves the cache.

    Args:
        clear: Delete it all, but for a folder that is being filled. A run that is reading from it will stop.
        json: Print JSON in place of a table.
    """
    root, found = cache_root(), cache_folders()
    busy = [folder for folder in found if clear and not clear_folder(folder.path)]
    shown = [folder for folder in found if folder not in busy]
    total = sum(folder.bytes for folder in shown)
    if json:
        folders = [folder._asdict() for folder in shown]
        print(dumps({"root": root, "bytes": total, "cleared": clear, "folders": folders}, indent=2, default=str))
    else:
        print(*_table(shown), f"{decimal(total)} {'cleared from' if clear else 'in'} {root}", sep="\n")
    if busy:
        names = ", ".join(str(folder.path) for folder in busy)
        raise UserError(f"Another process is filling {names}, which is left as it is. Clear again when it has ended.")


def _table(folders: list[CacheFolder]) -> list[str]:
    rows = [(f"{f.entries:,}", decimal(f.bytes), f"{f.kind}/{f.path.name}") for f in folders]
    return ["{:>9}  {:>9}  {}".format(*row) for row in [("Entries", "Size", "Folder"), *rows] if rows]
