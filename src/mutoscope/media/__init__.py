"""Video files in and out, as uint8 arrays. Nothing here imports torch."""

lazy from mutoscope.media.containers import VIDEO_SUFFIXES
lazy from mutoscope.media.finding import (
    file_states,
    find_footage,
    find_videos,
    is_frame_sequence,
    natural_key,
    source_files,
    walk,
)
lazy from mutoscope.media.flow import UNKNOWN_ABOVE, read_flow, write_flow
lazy from mutoscope.media.images import IMAGE_SUFFIXES, frames_of_files, holds_video, is_image, read_picture
lazy from mutoscope.media.pixels import centre_crop, fit_frame
lazy from mutoscope.media.reading import (
    EVERY_FRAME,
    Decoder,
    Reading,
    content_digest,
    declared_frames,
    frame_rate,
    frames_or_picture,
    is_video_file,
    iter_frames,
    read_video,
)
lazy from mutoscope.media.tags import read_tag, write_tagged_array
lazy from mutoscope.media.timing import USUAL_FPS, FrameRate, Timeline
lazy from mutoscope.media.unreadable import MAX_SIDE, Skipped, UnreadableVideo, reading_from
lazy from mutoscope.media.video_files import Header, Packing, frames_near, frames_of_file, read_header
lazy from mutoscope.media.writing import ENCODINGS, write_figure, write_picture, write_video
