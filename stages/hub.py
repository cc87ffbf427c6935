"""Files from the Hugging Face hub."""

from pathlib import Path

from stages.errors import ReidError
from stages.quiet import quietly


@quietly()
def hub_folder(repository: str, models: Path | None = None) -> Path:
    """A folder with the repository's settings and safetensors weights.

    `models` is searched first, then the hub's cache, so a site without internet starts at once.
    """
    if models is not None:
        for folder in (models / repository, models / repository.rpartition("/")[2]):
            if (folder / "config.json").is_file():
                return folder

    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(cached, str) and Path(cached).with_name("config.json").is_file():
        return Path(cached).parent
    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=["*.json", "*.safetensors"]))
    except Exception as error:  # the hub client raises its own errors and its HTTP library's
        raise ReidError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). Check the name, or "
            f"copy the repository's files to a folder '{repository}' inside the one given by --models."
        ) from error
