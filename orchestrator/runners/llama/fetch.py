"""Making sure that a model is on disk before anything is timed."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.runners.llama.models import Model, shard_names
from orchestrator.vocabulary import Params

_FINGERPRINT_BYTES = 2**20


def fetch(name: str, model: Model, say: Callable[[str], None]) -> Params:
    """Its `path`, and what identifies the file if this host can read it."""
    if model.synthetic is not None:
        from orchestrator.runners.llama.synthetic import cached_path, write_once

        if not (path := cached_path(model.synthetic)).exists():
            say(f"Writing the synthetic model {name} to {path}, once.")
            write_once(model.synthetic)
    elif model.repo is not None:
        say(f"Fetching {model.file} from {model.repo}, unless it is cached.")
        path = _download(name, model)
    else:
        path = Path(str(model.path))
    return {"path": str(path), "synthetic": model.synthetic is not None, **fingerprint(path)}


def _download(name: str, model: Model) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        paths = [
            hf_hub_download(str(model.repo), file, revision=model.revision)
            for file in shard_names(str(model.file))
        ]
    except Exception as error:  # the hub's, its HTTP client's, and the disk's
        reason = " ".join(str(error).split())[:400]
        raise UsageError(
            f"models.{name}: cannot fetch {model.file} from {model.repo}. Check both names; a "
            f"gated repo needs HF_TOKEN. The hub's client says: {reason}"
        ) from None
    return Path(paths[0])


def fingerprint(path: Path) -> Params:
    """The size and both ends, since hashing all of a 100 GB model would take minutes."""
    digest, size = hashlib.sha256(), 0
    try:
        for shard in map(Path, shard_names(str(path))):
            length = shard.stat().st_size
            with shard.open("rb") as file:
                digest.update(file.read(_FINGERPRINT_BYTES))
                file.seek(max(0, length - _FINGERPRINT_BYTES))
                digest.update(file.read() + str(length).encode())
            size += length
    except OSError:  # inside a wrapper; or missing, which llama-bench will report
        return {}
    return {"bytes": size, "ends_sha256": digest.hexdigest()}
