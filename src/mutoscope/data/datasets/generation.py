"""SVGAN's datasets: Weizmann, MUG, UvA-NEMO and the whole of UCF101."""

from pathlib import Path

from mutoscope.data.clips import ClipDataModule, with_defaults
from mutoscope.data.indexes import PublishedDataset, Record, matching


def index_weizmann(folder: Path) -> list[Record]:
    # `wave1` and `wave2` are actions, but `run1` and `run2` are takes of one.
    action = "(?P<label>bend|jack|jump|pjump|run|side|skip|walk|wave1|wave2)"
    return (
        matching(folder, rf"(?P<group>[a-z]+)_{action}\d?\.avi")
        or matching(folder, rf"{action}/\d+\.(jpg|png)")
        or matching(folder, r"actions/(?P<label>\d)/\d+\.(jpg|png)")  # as in MoCoGAN's repository
    )


WEIZMANN = PublishedDataset(
    "Weizmann",
    index_weizmann,
    folder_names="weizmann",
    videos=81,
    home="https://www.wisdom.weizmann.ac.il/~vision/SpaceTimeActions.html",
    layout="<person>_<action>.avi, or image strips as <action>/<number>.jpg",
)


class WeizmannDataModule(ClipDataModule):
    """Weizmann's human actions, as AVIs or as image strips: whole frames, mirrored at random."""

    dataset = WEIZMANN
    __init__ = with_defaults(crop="stretch", mirror=True)


def index_mug(folder: Path) -> list[Record]:
    # Published work leaves out the neutral and the mixed takes.
    expression = "(?P<label>anger|disgust|fear|happiness|sadness|surprise)"
    return matching(folder, rf"(?P<group>\d{{3}})/(session\d+/)?{expression}/take\d+")


MUG = PublishedDataset(
    "MUG",
    index_mug,
    folder_names="mug",
    videos=1254,
    home="https://mug.ee.auth.gr/fed/",
    layout="subjects3/<NNN>/[session<N>/]<expression>/take<N>/img_0000.jpg",
)


class MUGDataModule(ClipDataModule):
    """MUG's six facial expressions, cropped to the face."""

    dataset = MUG
    __init__ = with_defaults(crop="face")


def index_uva_nemo(folder: Path) -> list[Record]:
    return matching(folder, r"(?P<group>\d+)_(?P<label>deliberate|spontaneous)_smile_\d+\.mp4")


UVA_NEMO = PublishedDataset(
    "UvA-NEMO",
    index_uva_nemo,
    folder_names="uva",
    videos=1240,
    home="https://www.uva-nemo.org/",
    layout="videos/001_deliberate_smile_2.mp4",
)


class UvANEMODataModule(ClipDataModule):
    """UvA-NEMO's smiles, cropped to the face."""

    dataset = UVA_NEMO
    __init__ = with_defaults(crop="face")


def index_ucf101(folder: Path) -> list[Record]:
    records = matching(folder, r"v_(?P<label>[a-z]+)_g(?P<group>\d+)_c\d+(\.\w+)?")
    # One class is spelled differently in its files' names than in its folder and in the official lists.
    return [record._replace(label=record.label.replace("HandStandPushups", "HandstandPushups")) for record in records]


UCF101 = PublishedDataset(
    "UCF101",
    index_ucf101,
    folder_names="ucf.?101",
    videos=13320,
    home="https://www.crcv.ucf.edu/data/UCF101.php",
    layout="UCF-101/<Class>/v_<Class>_gNN_cNN.avi",
)


class UCF101DataModule(ClipDataModule):
    """All of UCF101, cropped at the centre."""

    dataset = UCF101
