"""Finding videos among others: the nearest to a query, and near-copies."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutoscope.clips import ClipSpec, Video, VideoIndex, read_clips
from mutoscope.clips.copies import find_copies
from mutoscope.clips.videos import Named
from mutoscope.errors import UserError, require_at_least
from mutoscope.inference.videos import embed_index
from mutoscope.media import write_picture
from mutoscope.models import EncoderName, load_encoder
from mutoscope.viz.sheets import captioned, grid

THUMBNAILS = ClipSpec((120, 160), frames=1, per_video=5)
MOST_SHOWN = 50


class Duplicates(NamedTuple):
    groups: list[list[str]]
    skipped: dict[str, str]


def find_duplicates(videos: Named) -> Duplicates:
    """Return the groups of videos that are copies of one another, and why each video that is left out is."""
    named = VideoIndex.named(videos).videos
    groups, skipped = find_copies(named)
    if len(skipped) == len(named):
        raise UserError(f"Can't use {skipped[0]}.")
    return Duplicates(
        [[named[place].name for place in group] for group in groups], {str(s.path): s.cause for s in skipped}
    )


def find_similar(
    query: Named,
    videos: Named,
    encoder: EncoderName = "motion",
    top: int = 10,
    device: str = "auto",
    trust_code: bool = False,
) -> tuple[Video, list[tuple[Video, float]]]:
    """Return the query, and the videos nearest to it with their cosine similarities. It is never among them itself."""
    require_at_least(1, top=top)
    if len(queries := VideoIndex.named(query).videos) > 1:
        raise UserError(f"{query} holds {len(queries):,} videos. Name one as the query.")
    others = [video for video in VideoIndex.named(videos).videos if video.path.resolve() != queries[0].path.resolve()]
    if not others:
        raise UserError(f"There is no video other than {queries[0].name} to compare it with.")
    network = load_encoder(encoder, trust_code=trust_code)
    asked = embed_index(network, queries, device).features[0]
    paths, features, _ = embed_index(network, others, device)
    by_name, likeness = {video.name: video for video in others}, features @ asked
    return queries[0], [
        (by_name[paths[row]], float(likeness[row])) for row in np.argsort(-likeness, kind="stable")[:top]
    ]


def write_contact_sheet(path: Path, query: Video, nearest: list[tuple[Video, float]]) -> None:
    """Write a row of frames for the query, and one for each of the nearest videos."""
    rows = [(query, f"query: {query.path.name}"), *((v, f"{s:.2f} {v.path.name}") for v, s in nearest[:MOST_SHOWN])]
    strips = [
        captioned(grid(np.array([frames[0] for _, frames in read_clips(video, THUMBNAILS)]), 1, 5), caption)
        for video, caption in rows
    ]
    write_picture(path, grid(np.array(strips), len(strips), 1))
