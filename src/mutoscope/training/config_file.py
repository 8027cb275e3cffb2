"""One YAML file of settings, read so that nothing in it is silently lost or changed."""

import re
from pathlib import Path
from typing import Any

import yaml

from mutoscope.errors import UserError

SECTIONS = ("model", "data", "trainer", "init_args")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep the last of two equal keys, and drop all that the first one held."""
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        for place, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:place]):
                raise yaml.MarkedYAMLError(None, None, f"`{key.value}` is given twice: merge the two", key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: Any) -> Any:
        """To YAML 1.1, 010 is 8 and 1:30 is 90. As text, they are left to the option's own type."""
        if ":" in node.value or re.fullmatch(r"[-+]?0[\d_]+", node.value):
            return node.value
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            settings = _without_empty_sections(yaml.load(file, _Loader))
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path} is not UTF-8 text, from byte {error.position} on. Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        remedy = "\nPut a Windows path in 'single quotes'." * ("double-quoted" in str(error))
        raise UserError(f"{path} is not valid YAML: {error}{remedy}") from error
    if not isinstance(settings, dict):
        raise UserError(f"{path} must hold settings under `model:`, `data:` or `trainer:`.")
    return settings


def _without_empty_sections(settings: Any) -> Any:
    """YAML reads a heading whose lines are all commented out as null."""
    if not isinstance(settings, dict):
        return settings
    return {
        str(key): _without_empty_sections(value)
        for key, value in settings.items()
        if value is not None or key not in SECTIONS
    }
