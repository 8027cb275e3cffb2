"""All the clips of many videos, a part at a time, for recognition."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from mutoscope.clips.reader import Cut, Decoding, clips_at_once, interleaved, read_clips, stack_clips
from mutoscope.clips.spec import ClipSpec
from mutoscope.clips.videos import Video
from mutoscope.clips.windows import Recording
from mutoscope.media import Decoder, Timeline, UnreadableVideo
from mutoscope.text import track


class VideoPart(NamedTuple):
    """Some of one video's clips. The last part may have none.

    Attributes:
        video: That video.
        clips: `(B, T, 3, H, W)`.
        last: Whether no more follow.
        fault: Why the video can't be used, in which case its earlier parts don't count.
        notes: What reading did to it.
        times: For a segment of a recording, the seconds at which the clips are centred.
    """

    video: Video
    clips: Tensor
    last: bool = True
    fault: str | None = None
    notes: tuple[str, ...] = ()
    times: tuple[float, ...] = ()


@dataclass(eq=False)
class VideoLoader:
    """Reads several videos at once, and all the segments of one recording in one pass.

    Attributes:
        cached: Gives a video's clips in place of decoding it.
        is_known: Says which videos need no clips, and so get one empty part.
    """

    videos: Sequence[Video]
    spec: ClipSpec
    decoder: Decoder = "pyav"
    cached: Callable[[Video], Iterator[Cut]] | None = None
    is_known: Callable[[Video], bool] | None = None

    def __iter__(self) -> Iterator[VideoPart]:
        if not self.videos:  # Lightning's ranks wait for each other at the first batch
            yield self._part(Video(Path()), (), last=False)
        by_source = defaultdict(list)
        for video in self.videos:
            by_source[video.path if video.span else video.name].append(video)
        yield from interleaved(map(self._reader, track(by_source.values(), "Videos")))

    def _reader(self, videos: list[Video]) -> Iterator[VideoPart]:
        if self.is_known and all(map(self.is_known, videos)):
            return (self._part(video, ()) for video in videos)
        return self._segments(videos) if videos[0].span else self._whole(videos[0])

    def _part(self, video: Video, cuts: Sequence[Cut], last: bool = True, fault: str | None = None) -> VideoPart:
        return VideoPart(video, stack_clips(cuts, self.spec, len(cuts)), last, fault)

    def _whole(self, video: Video) -> Iterator[VideoPart]:
        """Yield a video's parts. They depend on no other video, so its scores don't either."""
        decoding = Decoding(self.decoder, 1, timeline := Timeline())
        earlier: Sequence[Cut] = ()
        try:
            cuts = self.cached(video) if self.cached else read_clips(video, self.spec, None, decoding)
            for some in batched(cuts, clips_at_once(self.spec), strict=False):
                if earlier:
                    yield self._part(video, earlier, last=False)
                earlier = some
            yield self._part(video, earlier)._replace(notes=tuple(timeline.notes))
        except UnreadableVideo as error:
            yield self._part(video, (), fault=error.cause)

    def _segments(self, segments: list[Video]) -> Iterator[VideoPart]:
        recording, begun, fault = Recording(segments[0], self.spec, self.decoder), set(), None
        windows = [window for number, one in enumerate(segments) for window in recording.windows_in(one, number)]
        try:
            for number, cuts in groupby(recording.windows(windows), lambda cut: cut[0].video):
                begun.add(number)
                for some in batched(cuts, clips_at_once(self.spec), strict=False):
                    times = tuple(window.start / recording.fps for window, _ in some)
                    yield self._part(segments[number], some, last=False)._replace(times=times)
        except UnreadableVideo as error:
            fault = error.cause
        for number, segment in enumerate(segments):
            cause = fault or (None if number in begun else f"the recording ends at {recording.seconds:.1f} s")
            yield self._part(segment, (), fault=cause)._replace(notes=() if number else tuple(recording.notes))
