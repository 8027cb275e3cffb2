"""HDR to SDR, by FFmpeg. Read as if it were SDR, HDR footage looks washed out."""

from fractions import Fraction
from functools import lru_cache

import av
from av.filter import Graph


def tone_mapped(frame: av.VideoFrame) -> av.VideoFrame:
    tags = frame.color_trc, frame.color_primaries, frame.colorspace, frame.color_range
    idle = _idle_graphs(frame.width, frame.height, frame.format.name, *tags)
    try:
        graph = idle.pop()
    except IndexError:
        graph = _graph(frame)
    graph.vpush(frame)
    mapped = graph.vpull()
    idle.append(graph)
    return mapped


@lru_cache(maxsize=8)
def _idle_graphs(*kind_of_frame: object) -> list[Graph]:
    """A graph takes seconds to build its colour table, so videos that are alike share them, one thread at a time."""
    return []


def _graph(frame: av.VideoFrame) -> Graph:
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)),
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
