"""The commands for generated video: `sample` and `score`."""

from typing import Literal

lazy from mutoscope.cli.results import print_result
lazy from mutoscope.devices import pick_device
lazy from mutoscope.files import expand_home
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.inference.sampling import Sampling, steered
lazy from mutoscope.inference.score import score_videos
lazy from mutoscope.models import load_generator


def sample(
    run: str,
    *,
    out: str,
    count: int = 16,
    frames: int | None = None,
    seed: int = 0,
    mode: Literal["random", "grid", "appearance", "motion"] = "random",
    label: str | None = None,
    first_frame: str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> None:
    """Write generated clips. The same seed gives the same clips.

    Args:
        run: A run folder, a checkpoint or an export.
        out: A .gif, .mp4 or .mkv, for a grid; an .npz, for one array of clips; or a new folder, for one lossless
            .mkv a clip.
        count: How many clips.
        frames: Frames in each: by default, as many as in training.
        seed: Fixes the clips.
        mode: random: unrelated clips. grid: a row shares its appearance, and a column its motion.
            appearance, motion: each row goes from one such code to another, with the other code held.
        label: The class of every clip, for a run that was trained with --model.condition label.
        first_frame: An image that every clip begins with, or a video whose first frame is taken, for a run that was
            trained with --model.condition first_frame. It is cropped and scaled as the training videos were.
        fps: Frames a second: 12.5 by default.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a generator class from outside mutoscope.
    """
    generator = steered(load_generator(run, trust_code).generator.to(pick_device(device)), label, first_frame)
    with guarding(out, "sample", [expand_home(first_frame)] if first_frame else [], overwrite):
        print(Sampling(generator, count, generator.frames if frames is None else frames, seed, mode).write(out, fps))


def score(
    real: str,
    *fake: str,
    clips: int = 2048,
    frames: int | None = None,
    real_stride: int | list[int] | None = None,
    fake_stride: int = 1,
    real_fps: float | None = None,
    crop: Literal["centre", "stretch", "face"] | None = None,
    protocol: Literal["mutoscope", "stylegan-v", "latte"] = "mutoscope",
    floor: bool = False,
    train: str | None = None,
    no_copies: bool = False,
    motion: bool = False,
    features: str | None = None,
    report: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    weights: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
    json: bool = False,
) -> None:
    """Score generated videos against real ones: how far they are, what is wrong, and which model is better.

    Args:
        real: A folder of videos of any kind, or a .npy or .npz of clips.
        fake: Another such folder, or a run, a checkpoint or an export. Several are compared.
        clips: How many real clips, and how many generated. Fewer bias FVD upward.
        frames: Frames in a clip: by default the run's, or 16.
        real_stride: Real clips take every n-th frame, or draw n from a list such as [2,3].
            By default as the protocol or the run says, or 1.
        fake_stride: Generated clips take every n-th frame.
        real_fps: Resample real videos to this frame rate: by default as the run's were.
        crop: How real frames get the generated frames' shape: by default the run's way, or centre.
        protocol: Take clips as StyleGAN-V or Latte does, for a score that can stand in their tables.
        floor: Also score two disjoint halves of the real videos against each other, on as many clips as the score.
        train: The videos that the model learnt from, in which copies are looked for: by default, the real ones.
        no_copies: Don't look for copies, which decodes every training video once.
        motion: Also score single frames, and frozen and shuffled real clips. It takes 2.5 times as long.
        features: An encoder in place of I3D, as embed takes them. The distance is then not FVD.
        report: A folder for a page with the table and telling clips, and for the table as CSV and LaTeX.
        overwrite: Let --report replace files that this command didn't write.
        seed: Fixes which clips are drawn and generated.
        weights: A local i3d_pretrained_400.pt. By default, the one in MUTOSCOPE_I3D_WEIGHTS, or the model hub's.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a generator class from outside mutoscope.
        json: Print JSON in place of a table.
    """
    result = score_videos(
        real,
        fake,
        clips=clips,
        frames=frames,
        real_stride=real_stride,
        fake_stride=fake_stride,
        real_fps=real_fps,
        crop=crop,
        protocol=protocol,
        floor=floor,
        train=train,
        copies=not no_copies,
        motion=motion,
        features=features,
        report=report,
        overwrite=overwrite,
        seed=seed,
        weights=weights,
        device=device,
        trust_code=trust_code,
    )
    print_result(result, "gan", json)
