"""Files from the model hub."""

from pathlib import Path

lazy import huggingface_hub as hub

from mutoscope.errors import UserError

TIMEOUT_SECONDS = 5


class WeightsUnavailable(UserError):
    """No file was named, and the model hub didn't supply one."""


def download(repository: str, filename: str, description: str, remedy: str) -> Path:
    """Return the file's path, downloading it unless the hub's cache has it."""
    try:
        if isinstance(cached := hub.try_to_load_from_cache(repository, filename), str):
            return Path(cached)
        # One short question first: a download retries for minutes before it admits that there is no connection.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, filename), timeout=TIMEOUT_SECONDS)
        return Path(hub.hf_hub_download(repository, filename))
    except Exception as error:  # the HTTP client's errors differ from one release of the hub's library to the next
        raise WeightsUnavailable(
            f"This needs {description}, and the model hub didn't supply them ({type(error).__name__}). {remedy}"
        ) from error
