"""Networks that a checkpoint can build again from plain data."""

import inspect
import json
from importlib import import_module
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mutoscope.errors import UserError

type Recipe = dict[str, Any]
"""`class_path` and `init_args`, as in a config file."""


class Network(nn.Module):
    """Remembers its constructor's arguments, which must be plain: numbers, text, booleans, networks, and lists."""

    capturable: ClassVar[bool] = False
    """Whether a CUDA graph can replay it: it reads nothing from the GPU, and makes no tensor on the host."""
    _init_args: dict[str, Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.capturable = vars(cls).get("capturable", False)  # a subclass may have changed what it does

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        network = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters.values())[1:]
        # Defaults are recorded too, so that changing one never changes a stored network.
        defaults = {p.name: p.default for p in names if p.default is not p.empty}
        network.__dict__["_init_args"] = defaults | {p.name: arg for p, arg in zip(names, args, strict=False)} | kwargs
        return network

    @property
    def is_ours(self) -> bool:
        return type(self).__module__.startswith("mutoscope.nets.")

    def recipe(self) -> Recipe:
        try:
            return {
                "class_path": _class_path(type(self)),
                "init_args": json.loads(json.dumps(self._init_args, default=_nested)),
            }
        except TypeError as error:
            raise UserError(
                f"{type(self).__name__} can't be saved: {error}. Give its constructor numbers, text, booleans or lists."
            ) from error


def _nested(argument: object) -> Recipe:
    if not isinstance(argument, Network):
        raise TypeError(f"it was given a {type(argument).__name__}")
    return argument.recipe()


def _class_path(cls: type) -> str:
    """Return a class's import path: for ours the public one, so that stored networks survive a move."""
    module = "mutoscope.nets" if cls.__module__.startswith("mutoscope.nets.") else cls.__module__
    return f"{module}.{cls.__qualname__}"


def _known[N: Network](kind: type[N]) -> dict[str, type[N]]:
    """Return `kind` and its imported subclasses, by class path."""
    below = {path: cls for child in kind.__subclasses__() for path, cls in _known(child).items()}
    return below | {_class_path(kind): kind}


def class_of[N: Network](kind: type[N], recipe: Recipe, trust_code: bool = False) -> type[N]:
    """Return a recipe's class. It may be a stranger's, so nothing is imported without `trust_code`."""
    path = recipe["class_path"]
    if trust_code:
        try:
            import_module(path.rpartition(".")[0])
        except ImportError as error:
            raise UserError(f"{path} can't be imported: {error}. Put its folder on PYTHONPATH.") from error
    known = _known(kind)
    if path not in known:
        raise UserError(
            f"{path} is not a {kind.__name__} of mutoscope's. If you trust its code, pass --trust_code "
            "(in Python, import the class first)."
        )
    return known[path]


def build[N: Network](kind: type[N], recipe: Recipe | N, trust_code: bool = False) -> N:
    """Return the network that a recipe describes. One that is built already stands for itself."""
    if not isinstance(recipe, dict):
        return recipe
    if trust_code:
        _import_nested(recipe["init_args"])
    return class_of(kind, recipe, trust_code)(**recipe["init_args"])


def _import_nested(arguments: Any) -> None:
    if isinstance(arguments, dict) and "class_path" in arguments:
        class_of(Network, arguments, trust_code=True)
    for part in arguments.values() if isinstance(arguments, dict) else arguments if isinstance(arguments, list) else ():
        _import_nested(part)


class Uninitialised(TorchFunctionMode):
    """Skips drawing the random weights of a network that is about to get stored ones, which can take a second."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        weight = args[0] if args else (kwargs or {}).get("tensor")
        if function in (nn.init.kaiming_uniform_, Tensor.normal_) and isinstance(weight, nn.Parameter):
            return nn.init.ones_(weight)
        return function(*args, **kwargs or {})


def restore[N: Network](
    kind: type[N], recipe: Recipe, weights: dict[str, Any], source: object, trust_code: bool = False
) -> N:
    """Build a stored network in eval mode, and give it its weights. No random number is used up."""
    with torch.random.fork_rng([]), Uninitialised():
        network = build(kind, recipe, trust_code)
    load_weights(network, weights, source)
    return network.eval()


def load_weights(network: nn.Module, weights: dict[str, Any], source: object) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(f"The weights in {source} don't fit {type(network).__name__} as it now is: {error}") from error
