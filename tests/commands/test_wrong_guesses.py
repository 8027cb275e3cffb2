"""A newcomer's guess gets the right spelling back."""

from pathlib import Path

import pytest
from miniatures import video_folder

from mutoscope.cli.main import COMMANDS, GUESSES

EMBED = "videos --out f.npz"


@pytest.mark.parametrize(
    ("guess", "answer"),
    [
        ("train", "Did you mean fit?"),
        ("eval", "Did you mean test?"),
        ("Clasify", "Did you mean classify?"),
        ("xyz", "Get data ready:"),
        (f"embed facebook/dinov2-small {EMBED}", "write hf:facebook/dinov2-small."),
        (f"embed https://huggingface.co/some/model/tree/main {EMBED}", "write hf:some/model."),
        (f"embed hf://some/model {EMBED}", "write hf:some/model."),
        (f"embed hf:dinov2-small {EMBED}", "Did you mean hf:facebook/dinov2-small?"),
        (f"embed ResNet-18 {EMBED}", "Did you mean resnet18?"),
        (f"embed motion,resnet18 {EMBED}", "write [motion,resnet18]."),
        (f"embed runs/encoder {EMBED}", "an export. The built-in encoders are"),
        (f"embed pretrain/quick {EMBED}", "Train it with mutoscope fit -c pretrain/quick"),
        ("embed motion videos", "required: --out"),
        ("embed motion videos -o f.npz", "Did you mean --out?"),
        ("classify videos/0.mkv runs/001", "takes the run first"),
        ("probe videos --model resnet18", "Did you mean --encoder?"),
        ("probe videos segments.csv", "Did you mean --labels segments.csv?"),
        ("probe videos", "give --labels its name"),
        ("fit geometry/quick", "mutoscope fit -c geometry/quick"),
        ("fit -c pretrain", "Did you mean pretrain/quick?"),
        ("fit -c svgan/quick videos", "Did you mean --data.root videos?"),
        ("fit -c svgan/quick --data videos", "Did you mean --data.root videos?"),
        ("fit -c svgan/quick --epochs 3", "Did you mean --trainer.max_steps?"),
        ("fit -c svgan/quick --out run", "Did you mean --trainer.default_root_dir?"),
        ("fit -c svgan/quick --device cpu", "Did you mean --trainer.accelerator?"),
        ("test -c pretrain/quick --data.root videos", "mutoscope probe VIDEOS --encoder RUN"),
    ],
)
def test_a_guess(guess, answer, refused):
    video_folder(Path("videos"), lengths=(4,))
    assert answer in refused(*guess.split())


def test_each_synonym_stands_for_a_command():
    assert {meant.split()[0] for meant in GUESSES.values()} <= {*COMMANDS, "--help", "--version"}
