"""From videos to clips, for training, scoring and inference alike. Nothing here imports Lightning."""

lazy from mutoscope.clips.loader import VideoLoader, VideoPart
lazy from mutoscope.clips.offsets import Clip
lazy from mutoscope.clips.reader import read_clips, read_frames, stack_clips
lazy from mutoscope.clips.spec import ClipSpec, Crop, as_size, as_strides, span
lazy from mutoscope.clips.videos import Report, Video, VideoIndex, content_id
