"""Where an encoder's weights are, and which they are.

An encoder is a hub name or a folder. Pinned, it ends in `@` and its revision: a commit, or the folder's checksum.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PurePosixPath

import xxhash

from bench.atomic import replacing
from bench.console import stderr, visible
from bench.errors import UserError, missing_extra
from bench.locations import cache_home, hide_home

IMAGE_ENCODER = "facebook/dinov2-small"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LIBRARIES = ("torch", "transformers", "sentence-transformers")
DESCRIPTIONS = ("config.json", "modules.json")  # every encoder has one
SETTINGS = (".json", ".txt", ".model", ".codes", ".jinja")
OTHER_RUNTIMES = ("onnx", "openvino", "coreml")
ENCODER = "encoder "  # starts its key among the versions that a run records
SAFE_TORCH = (2, 10)
HUB_SECONDS = 5
SHOWN_DIGITS = 7


def default_encoder(kind: str) -> str:
    return IMAGE_ENCODER if kind == "images" else TEXT_ENCODER


@cache
def library_versions() -> dict[str, str]:
    try:
        return {name: version(name) for name in LIBRARIES}
    except PackageNotFoundError as error:
        raise missing_extra("embeddings", "a pretrained encoder", f"{error.name} is not installed") from None


def parts_of(encoder: str) -> tuple[str, str]:
    """Its source, and any revision."""
    source, at, revision = encoder.rpartition("@")
    return (source, revision) if at and not os.path.isdir(encoder) else (encoder, "")


def is_folder(source: str) -> bool:
    """Of a pinned encoder, as opposed to a name on the hub."""
    return os.path.isabs(os.path.expanduser(source))


def short_name(encoder: str) -> str:
    """The same on every machine."""
    source = parts_of(encoder)[0]
    return Path(source).name if is_folder(source) else source


def title_of(encoder: str) -> str:
    return "@".join(filter(None, [short_name(encoder), parts_of(encoder)[1][:SHOWN_DIGITS]]))


def pinned(encoder: str, folders: Sequence[str] = (".",)) -> str:
    """Downloads it if need be. A relative folder is looked for in `folders`."""
    source, folder, revision = _found(encoder, folders)
    return f"{source or hide_home(str(folder))}@{revision}"


def folder_of(encoder: str) -> Path:
    return _found(encoder, (".",))[1]


def relocated(encoder: str, beside: Path) -> str:
    """A folder that is gone may have moved along with a saved model. Its checksum shows whether it is the same."""
    source, revision = parts_of(encoder)
    has_moved = is_folder(source) and not os.path.isdir(os.path.expanduser(source))
    has_moved = has_moved and (beside / short_name(encoder)).is_dir()
    return f"{beside.absolute() / short_name(encoder)}@{revision}" if has_moved else encoder


def _found(encoder: str, folders: Sequence[str]) -> tuple[str, Path, str]:
    """Its name on the hub, if it is from there; its files; and its revision."""
    library_versions()
    source, wanted = parts_of(encoder)
    places = (Path(folder, os.path.expanduser(source)) for folder in folders)
    if folder := next((place.resolve() for place in places if place.is_dir()), None):
        if not (revision := _checksum(folder)).startswith(wanted):
            raise UserError(
                f"{folder}: holds other weights or settings ({revision[:SHOWN_DIGITS]}) than those that are needed "
                f"({wanted[:SHOWN_DIGITS]}); every .json and .txt file in it counts. Put those back, or train again."
            )
        return "", folder, revision
    if source.startswith((".", "~")) or os.path.isabs(source) or source.count("/") > 1:
        raise UserError(f"{source}: there is no such folder, to read an encoder from.")
    # Any other program may move a branch in Hugging Face's cache, so the commit that was first used is noted here.
    note = cache_home() / "encoders" / xxhash.xxh3_128_hexdigest(f"{source}@{wanted}".encode())
    folder = _snapshot(source, note.read_text("utf-8") if note.is_file() else wanted or None)
    if not note.is_file():
        with suppress(OSError), replacing(note) as draft:
            draft.write_text(folder.name, "utf-8")
    return source, folder, folder.name


def check_weights(folder: Path) -> None:
    """Refuse pickled weights where torch could be made to run code from them (CVE-2026-24747)."""
    installed = library_versions()["torch"]
    has_pickles = any(name.endswith(".bin") for name in _needed(_files_in(folder)))
    if has_pickles and tuple(map(int, re.findall(r"\d+", installed)[:2])) < SAFE_TORCH:
        raise UserError(
            f"{folder}: has weights in a .bin file, which torch {installed} cannot load safely. "
            "Install torch 2.10 or later, or use an encoder with .safetensors weights."
        )


def _files_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _checksum(folder: Path) -> str:
    if not any((folder / name).is_file() for name in DESCRIPTIONS):
        raise UserError(f"{folder}: holds no encoder, as it has no config.json. Save one with `save_pretrained`.")
    digest = xxhash.xxh3_128()
    for name in sorted(_needed(_files_in(folder))):
        with (folder / name).open("rb") as content:
            digest.update(os.fsencode(name) + hashlib.file_digest(content, xxhash.xxh3_128).digest())
    return digest.hexdigest()


def _needed(names: list[str]) -> list[str]:
    """Settings, vocabularies and one form of the weights; never code."""
    paths = [path for path in map(PurePosixPath, names) if not path.parts[0].startswith((".", *OTHER_RUNTIMES))]
    safe = {path.parent for path in paths if path.suffix == ".safetensors"}
    return [
        str(path)
        for path in paths
        if path.suffix in (*SETTINGS, ".safetensors") or (path.match("pytorch_model*.bin") and path.parent not in safe)
    ]


def _snapshot(name: str, revision: str | None) -> Path:
    """A cached revision is kept, so that scores do not move with the hub. Once it is whole, the hub is not asked."""
    import huggingface_hub as hub

    try:
        files = [hub.try_to_load_from_cache(name, file, revision=revision) for file in DESCRIPTIONS]
        cached = next((Path(file).parent for file in files if isinstance(file, str)), None)
    except ValueError:
        raise UserError(f"'{name}' is neither a folder nor a name on the Hugging Face hub.") from None
    if cached and _mark_of(cached).exists() and all((cached / file).exists() for file in _marked(cached)):
        return cached
    revision = cached.name if cached else revision
    try:
        listing = hub.model_info(name, revision=revision, timeout=HUB_SECONDS)
        needed = _needed([file.rfilename for file in listing.siblings or ()])
        if not cached or not all((cached / file).exists() for file in needed):
            stderr.print(visible(f"Downloading {name} from the Hugging Face hub."))
            cached = Path(hub.snapshot_download(name, revision=revision, allow_patterns=needed))
    except Exception as error:  # the client's own, and those of the network library that it happens to use
        if cached and any(file.suffix in (".safetensors", ".bin") for file in cached.rglob("*")):
            return cached
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.") or type(error).__name__
        raise UserError(
            f"the encoder '{name}'{f' at {revision}' * bool(revision)} is not in the cache, and the Hugging Face hub "
            f"did not give it ({cause}). Check the name and the connection, or name a folder that holds it."
        ) from None
    with suppress(OSError):
        _mark_of(cached).parent.mkdir(parents=True, exist_ok=True)
        _mark_of(cached).write_text("\n".join(needed), "utf-8")
    return cached


def _mark_of(snapshot: Path) -> Path:
    """It lists the snapshot's needed files."""
    return cache_home() / "encoders" / snapshot.name


def _marked(snapshot: Path) -> list[str]:
    return _mark_of(snapshot).read_text("utf-8").splitlines()
