"""The options of `reproduce` that pass through to its runs. This imports no torch."""

from dataclasses import dataclass
from typing import Any, Self

from mutoscope.errors import UserError

PASSED = ("-c", "--config", "--trainer.", "--model.", "--data.", "--seed_everything", "--save_every", "--weights")
FAMILIES = ("--svgan.", "--geometry.", "--action.", "--scene.")
RESERVED = ("trainer.default_root_dir", "data.root", "data.films", "data.chairs", "model.init_from")
CONFIG = "config"


@dataclass(frozen=True)
class Overrides:
    pairs: tuple[tuple[str, str], ...] = ()
    """Each option's name, and its value as it was typed."""

    @classmethod
    def extract(cls, arguments: list[str]) -> tuple[Self, list[str]]:
        """Return the overrides, and the arguments that are left."""
        pairs, left, words = [], [], iter(arguments)
        for word in words:
            if not word.startswith(PASSED + FAMILIES):
                left.append(word)
                continue
            option, equals, value = word.partition("=")
            name = CONFIG if option == "-c" else option.lstrip("-").replace(".init_args", "")
            if name.endswith(RESERVED):
                raise UserError(f"reproduce sets {option} for each cell itself. Use --data and --out.")
            if not (value := value if equals else next(words, "")):
                raise UserError(f"{option} needs a value.")
            pairs.append((name, value))
        return cls(tuple(pairs)), left

    def last(self, name: str, default: Any = None) -> Any:
        return dict(self.pairs).get(name, default)
