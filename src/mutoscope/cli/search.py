"""The commands that find videos among others."""

from json import dumps

from mutoscope.cli.recognition import input_paths
from mutoscope.files import expand_home, require_suffix
from mutoscope.text import counted, printable, say_skipped
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.inference.search import find_duplicates, find_similar, write_contact_sheet


def similar(
    query: str,
    *videos: str,
    encoder: list[str] | None = None,
    top: int = 10,
    out: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
    json: bool = False,
) -> None:
    """List the videos that are most like one, by the cosine of their embeddings.

    Args:
        query: A video.
        videos: Videos, folders of them, or .txt files with one a line.
        encoder: As for probe. By default, motion, which needs no download.
        top: How many to list.
        out: A .png or .jpg, for a contact sheet of them.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import classes from outside mutoscope.
        json: Print JSON in place of a table.
    """
    require_suffix(out, ".png", ".jpg", ".jpeg")
    with guarding(out, "similar", input_paths((query, *videos)), overwrite):
        asked, nearest = find_similar(query, videos, encoder or "motion", top, device, trust_code)
        if out:
            write_contact_sheet(expand_home(out), asked, nearest)
    if json:
        found = [{"path": video.name, "similarity": similarity} for video, similarity in nearest]
        print(dumps({"query": asked.name, "videos": found}, indent=2))
    else:
        print(*(printable(f"{similarity:6.3f}  {video.name}") for video, similarity in nearest), sep="\n")


def duplicates(*videos: str, json: bool = False) -> None:
    """List the videos that are copies of one another, though re-encoded, trimmed, resized, mirrored or brightened.

    Args:
        videos: Videos, folders of them, or .txt files with one a line.
        json: Print JSON in place of a list.
    """
    found = find_duplicates(videos)
    for video, cause in found.skipped.items():
        say_skipped(video, cause)
    if json:
        print(dumps(found._asdict(), indent=2))
    else:
        groups = ("\n".join(map(printable, group)) for group in found.groups)
        print(*groups, f"{counted(len(found.groups), 'group')} of near-copies", sep="\n\n")
