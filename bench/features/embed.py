"""The `embed` step: find a pretrained encoder's weights, load them, and turn images or text into vectors.

An encoder is a hub name or a folder. Pinned, it ends in `@` and its revision: a commit, or the folder's checksum.
Code that comes with the weights is never run. Saved models name the steps' classes and their attributes.
"""

import hashlib
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import xxhash
from PIL import Image
from pydantic import Field

from bench.console import stderr
from bench.errors import Unsuitable, UserError, import_extra, missing_extra, some
from bench.features.chain import Branches, CachedTransform, Chain, Fork, Transformer
from bench.features.tables import Encode, Unpack
from bench.models.bins import text_columns
from bench.utils.files import cache_home, hide_home, replacing
from bench.utils.rows import Features, blocks, thread_count
from bench.utils.wording import visible

if TYPE_CHECKING:
    from torch import Tensor

IMAGE_ENCODER = "facebook/dinov2-small"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LIBRARIES = ("torch", "transformers", "sentence-transformers")
CONFIG_NAMES = ("config.json", "modules.json")  # every encoder has one
SETTINGS_SUFFIXES = (".json", ".txt", ".model", ".codes", ".jinja")
OTHER_RUNTIMES = ("onnx", "openvino", "coreml")
ENCODER_KEY_PREFIX = "encoder "  # starts its key among the versions that a run records
SAFE_TORCH = (2, 10)
HUB_SECONDS = 5
SHOWN_DIGITS = 7
IMAGES_AT_ONCE = {"cpu": 4, "other": 32}  # on a CPU, a larger batch only leaves the cache
SPECIAL_TOKENS = 16  # more than any tokenizer and its prompt add
ENCODING_VERSION = 1  # raise it when the same weights would give a sample another vector
BATCH_SIZES = {"images": 32, "text": 256}  # what an interruption loses


class Embed(Transformer):
    """Encode samples as the vectors of a pretrained encoder: a name on the Hugging Face hub, or a folder."""

    takes = "text"
    costly = True
    is_encoder = True

    def __init__(self, model: Annotated[str, Field(min_length=1)] | None = None) -> None:
        self.model = model

    def for_kind(self, kind: str) -> Self:
        """Set the kind of data that it takes, and with it the default encoder."""
        if kind not in ("images", "text", "table"):
            raise Unsuitable(f"embed works on images and text, but here it is given {kind}")
        self.takes, self.model = kind, self.model or default_encoder(kind)
        return self

    def transform(self, X: Features) -> Features:
        return self.transform_cached(lambda step, samples: (step.transform(samples), 0), X)[0]

    def transform_cached(self, cached_transform: CachedTransform, X: Features) -> tuple[Features, float]:
        """Encode by way of the feature store. A table gives a branch for each column of text."""
        if self.takes == "images":
            values, seconds = cached_transform(Encoder(str(self.model), "images"), X)
            return np.ascontiguousarray(values[:, :-1]), seconds
        if self.takes == "text":
            return self._embed_texts(cached_transform, X)
        if not (names := text_columns(X)):
            raise Unsuitable("embed needs a column of text; name one under the data set's `text`")
        vectors, seconds = self._embed_texts(cached_transform, X[names].fillna("").to_numpy(dtype=object).T.ravel())
        return Branches(tuple(np.split(vectors, len(names)))), seconds

    def _embed_texts(self, cached_transform: CachedTransform, texts: np.ndarray) -> tuple[np.ndarray, float]:
        order = np.argsort(list(map(len, texts)), kind="stable")  # a batch is padded to its longest text
        values, seconds = cached_transform(Encoder(str(self.model), "text"), texts[order])
        if n_cut := np.count_nonzero(values[:, -1]):
            message = f"{n_cut:,} of {len(texts):,} texts are longer than the encoder reads, so only their start counts"
            warnings.warn(message, stacklevel=2)
        return values[np.argsort(order), :-1], seconds


class Encoder(Transformer):
    """Compute what the store keeps for `Embed`: each sample's vector, and last whether it was truncated."""

    costly = True

    def __init__(self, model: str, takes: str) -> None:
        self.model, self.takes, self.batch = model, takes, BATCH_SIZES[takes]
        self.activity = f"Encoding {'texts' if takes == 'text' else takes} with {title_of(model)}"

    def identity(self) -> object:
        """Leave out this project's code and numpy's version: encoding is too slow to repeat at each upgrade."""
        return ENCODING_VERSION, self.model.rpartition("@")[2], self.takes, library_versions()

    def warm_up(self) -> None:
        _load_network(self.model, self.takes)

    def transform(self, X: np.ndarray) -> np.ndarray:
        network = _load_network(self.model, self.takes)
        return np.column_stack([network.encode(X), network.are_truncated(X)]).astype(np.float32)


class Dimensions(Transformer):
    """Pass a column's vectors on unchanged, where `Encode` would count its words."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.terms = [f"x{number}" for number in range(X.shape[1])]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X


class EncodeEmbedded(Encode):
    """Turn a table into numbers, with an encoder's vectors for its text."""

    def __init__(self, embed: Embed) -> None:
        self.embed, self.counts = embed, Dimensions()

    def _cutter(self) -> Fork:
        return Fork([Chain(["unpack"], [Unpack()]), Chain(["embed"], [self.embed])])


def embed_steps(chain: Chain) -> list[Embed]:
    """List the `embed` steps that run before any learning, which are all but those behind a step of the user's."""
    return [step for step in chain.divide()[0].walk() if isinstance(step, Embed)]


def default_encoder(kind: str) -> str:
    """Name the encoder that is used for this kind of data unless the user names another."""
    return IMAGE_ENCODER if kind == "images" else TEXT_ENCODER


@cache
def library_versions() -> dict[str, str]:
    """Look up the versions of the libraries that run encoders, or say which extra to install."""
    try:
        return {name: version(name) for name in LIBRARIES}
    except PackageNotFoundError as error:
        raise missing_extra("embeddings", "a pretrained encoder", f"{error.name} is not installed") from None


def split_revision(encoder: str) -> tuple[str, str]:
    """Split an encoder into its source and its revision, which is empty unless it is pinned."""
    source, at, revision = encoder.rpartition("@")
    return (source, revision) if at and not os.path.isdir(encoder) else (encoder, "")


def is_folder(source: str) -> bool:
    """Tell whether a pinned encoder's source is a folder, as opposed to a name on the hub."""
    return os.path.isabs(os.path.expanduser(source))


def short_name(encoder: str) -> str:
    """Name an encoder in a way that is the same on every machine."""
    source = split_revision(encoder)[0]
    return Path(source).name if is_folder(source) else source


def title_of(encoder: str) -> str:
    """Name an encoder for people: its short name, and the start of any revision."""
    return "@".join(filter(None, [short_name(encoder), split_revision(encoder)[1][:SHOWN_DIGITS]]))


def pinned(encoder: str, folders: Sequence[str] = (".",)) -> str:
    """Pin an encoder to its revision, downloading it if need be. A relative folder is looked for in `folders`."""
    source, folder, revision = _locate(encoder, folders)
    return f"{source or hide_home(str(folder))}@{revision}"


def folder_of(encoder: str) -> Path:
    """Find the folder that holds an encoder's files, downloading them if need be."""
    return _locate(encoder, (".",))[1]


def relocated(encoder: str, beside: Path) -> str:
    """Follow a folder that is gone to its place `beside` a saved model. Its checksum shows whether it is the same."""
    source, revision = split_revision(encoder)
    has_moved = is_folder(source) and not os.path.isdir(os.path.expanduser(source))
    has_moved = has_moved and (beside / short_name(encoder)).is_dir()
    return f"{beside.absolute() / short_name(encoder)}@{revision}" if has_moved else encoder


def _locate(encoder: str, folders: Sequence[str]) -> tuple[str, Path, str]:
    """Return an encoder's name on the hub (empty for a folder), the folder of its files, and its revision."""
    library_versions()
    source, wanted = split_revision(encoder)
    places = (Path(folder, os.path.expanduser(source)) for folder in folders)
    if folder := next((place.resolve() for place in places if place.is_dir()), None):
        revision = _checksum(folder)
        if not revision.startswith(wanted):
            raise UserError(
                f"{folder}: holds other weights or settings ({revision[:SHOWN_DIGITS]}) than those that are needed "
                f"({wanted[:SHOWN_DIGITS]}); every .json and .txt file in it counts. Put those back, or train again."
            )
        return "", folder, revision
    if source.startswith((".", "~")) or os.path.isabs(source) or source.count("/") > 1:
        raise UserError(f"{source}: there is no such folder, to read an encoder from.")
    # Features other program may move a branch in Hugging Face's cache, so the commit that was first used is noted here.
    note = cache_home() / "encoders" / xxhash.xxh3_128_hexdigest(f"{source}@{wanted}".encode())
    folder = _snapshot(source, note.read_text("utf-8") if note.is_file() else wanted or None)
    if not note.is_file():
        with suppress(OSError), replacing(note) as draft:
            draft.write_text(folder.name, "utf-8")
    return source, folder, folder.name


def check_weights(folder: Path) -> None:
    """Refuse pickled weights where torch could be made to run code from them (CVE-2026-24747)."""
    installed = library_versions()["torch"]
    has_pickles = any(name.endswith(".bin") for name in _needed_files(_files_in(folder)))
    if has_pickles and tuple(map(int, re.findall(r"\d+", installed)[:2])) < SAFE_TORCH:
        raise UserError(
            f"{folder}: has weights in a .bin file, which torch {installed} cannot load safely. "
            "Install torch 2.10 or later, or use an encoder with .safetensors weights."
        )


def _files_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _checksum(folder: Path) -> str:
    if not any((folder / name).is_file() for name in CONFIG_NAMES):
        raise UserError(f"{folder}: holds no encoder, as it has no config.json. Save one with `save_pretrained`.")
    digest = xxhash.xxh3_128()
    for name in sorted(_needed_files(_files_in(folder))):
        with (folder / name).open("rb") as content:
            digest.update(os.fsencode(name) + hashlib.file_digest(content, xxhash.xxh3_128).digest())
    return digest.hexdigest()


def _needed_files(names: list[str]) -> list[str]:
    """Pick the settings, the vocabularies and one form of the weights; never code."""
    paths = [path for path in map(PurePosixPath, names) if not path.parts[0].startswith((".", *OTHER_RUNTIMES))]
    safe_folders = {path.parent for path in paths if path.suffix == ".safetensors"}
    pickles = {path for path in paths if path.match("pytorch_model*.bin") and path.parent not in safe_folders}
    return [str(path) for path in paths if path.suffix in (*SETTINGS_SUFFIXES, ".safetensors") or path in pickles]


def _snapshot(name: str, revision: str | None) -> Path:
    """Find a hub model in the cache, or download it. A cached revision is kept, so that scores do not drift."""
    import huggingface_hub as hub

    try:
        files = [hub.try_to_load_from_cache(name, file, revision=revision) for file in CONFIG_NAMES]
        cached = next((Path(file).parent for file in files if isinstance(file, str)), None)
    except ValueError:
        raise UserError(f"'{name}' is neither a folder nor a name on the Hugging Face hub.") from None
    file_lists = cache_home() / "encoders"  # each snapshot's needed files, so that the hub is not asked for a whole one
    if cached and (file_lists / cached.name).exists():
        needed = (file_lists / cached.name).read_text("utf-8").splitlines()
        if all((cached / file).exists() for file in needed):
            return cached
    revision = cached.name if cached else revision
    try:
        listing = hub.model_info(name, revision=revision, timeout=HUB_SECONDS)
        needed = _needed_files([file.rfilename for file in listing.siblings or ()])
        if not cached or not all((cached / file).exists() for file in needed):
            stderr.print(visible(f"Downloading {name} from the Hugging Face hub."))
            cached = Path(hub.snapshot_download(name, revision=revision, allow_patterns=needed))
    except Exception as error:  # the client's own, and those of the network library that it happens to use
        if cached and any(file.suffix in (".safetensors", ".bin") for file in cached.rglob("*")):
            return cached
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.") or type(error).__name__
        at_revision = f" at {revision}" if revision else ""
        raise UserError(
            f"the encoder '{name}'{at_revision} is not in the cache, and the Hugging Face hub "
            f"did not give it ({cause}). Check the name and the connection, or name a folder that holds it."
        ) from None
    with suppress(OSError):
        file_lists.mkdir(parents=True, exist_ok=True)
        (file_lists / cached.name).write_text("\n".join(needed), "utf-8")
    return cached


class EncoderNetwork:
    """A loaded encoder, whichever library runs it."""

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """Return the vectors, (n_samples, width)."""
        raise NotImplementedError

    def are_truncated(self, samples: np.ndarray) -> np.ndarray:
        return np.zeros(len(samples), dtype=bool)


class TextNetwork(EncoderNetwork):
    """Run any text encoder. One with no pooling of its own gets the mean of its tokens."""

    def __init__(self, folder: Path) -> None:
        library = _library("sentence_transformers")
        self.model = library.SentenceTransformer(str(folder), local_files_only=True, trust_remote_code=False)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        return self.model.encode(list(samples), show_progress_bar=False)

    def are_truncated(self, samples: np.ndarray) -> np.ndarray:
        truncated = super().are_truncated(samples)
        limit = self.model.max_seq_length or np.inf
        # A token is at least a byte, so most texts need no second look.
        if long := [row for row, text in enumerate(samples) if len(text.encode()) + SPECIAL_TOKENS > limit]:
            tokenised = self.model.tokenizer(list(samples[long]), truncation=True, max_length=limit + 1)["input_ids"]
            truncated[long] = [len(tokens) > limit for tokens in tokenised]
        return truncated


class PackagedImageNetwork(TextNetwork):
    """Run an image encoder in the format of sentence-transformers."""

    are_truncated = EncoderNetwork.are_truncated

    def encode(self, samples: np.ndarray) -> np.ndarray:
        return np.array([self.model.encode([_rgb_image(sample)], show_progress_bar=False)[0] for sample in samples])


class ImageNetwork(EncoderNetwork):
    """Run an image encoder in the format of transformers."""

    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        options = {"local_files_only": True, "trust_remote_code": False}
        self.processor = AutoImageProcessor.from_pretrained(folder, **options)
        model, report = AutoModel.from_pretrained(folder, output_loading_info=True, **options)
        # A classifier's file has no pooler, and the library would make one up from random numbers.
        if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"it has no weights for {some(missing, 2)}")
        self.has_pooler = not report["missing_keys"]
        self.model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()

    def encode(self, samples: np.ndarray) -> np.ndarray:
        size = IMAGES_AT_ONCE.get(self.model.device.type, IMAGES_AT_ONCE["other"])
        return np.concatenate([self._batch(samples[block]) for block in blocks(len(samples), size)])

    def _batch(self, samples: np.ndarray) -> np.ndarray:
        """Encode a few images, with only one of them in memory at its full size."""
        import torch

        inputs = [self.processor(images=_rgb_image(sample), return_tensors="pt") for sample in samples]
        if len({image["pixel_values"].shape for image in inputs}) == 1:
            inputs = [{key: torch.cat([image[key] for image in inputs]) for key in inputs[0]}]
        with torch.inference_mode():
            return torch.cat(list(map(self._pooled, inputs))).float().cpu().numpy()

    def _pooled(self, inputs: dict[str, "Tensor"]) -> "Tensor":
        """Return the model's pooled output; without one, its class token or the mean of its last feature map."""
        inputs = {key: value.to(self.model.device) for key, value in inputs.items()}
        inputs["pixel_values"] = inputs["pixel_values"].to(self.model.dtype)
        output = getattr(self.model, "get_image_features", self.model)(**inputs)  # CLIP has a side for text too
        if self.has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


def _library(name: str) -> ModuleType:
    return import_extra(name, "embeddings", "a pretrained encoder")


def _rgb_image(sample: Features) -> Image.Image:
    return Image.fromarray(sample if isinstance(sample, np.ndarray) else sample.pixels()).convert("RGB")


@lru_cache(maxsize=2)
def _load_network(encoder: str, kind: str) -> EncoderNetwork:
    """Load an encoder, and check on one sample that it can encode this kind of data."""
    folder = folder_of(encoder)
    torch = _library("torch")
    check_weights(folder)
    # Its usual lock is a semaphore, which a worker that is stopped would leave behind with a warning.
    _library("tqdm").tqdm.set_lock(threading.RLock())
    torch.set_num_threads(min(torch.get_num_threads(), thread_count()))
    image_network = PackagedImageNetwork if (folder / "modules.json").exists() else ImageNetwork
    try:
        with _quietly():
            network = TextNetwork(folder) if kind == "text" else image_network(folder)
            network.encode(np.array(["a"], object) if kind == "text" else np.zeros((1, 32, 32, 3), np.uint8))
    except UserError:
        raise
    except Exception as error:  # damage, or another kind of model, can surface anywhere in the libraries
        cause = " ".join(str(error).split())[:300]
        cause = "it needs code of its own, which is never run here" if "trust_remote_code" in str(error) else cause
        raise UserError(f"'{short_name(encoder)}' cannot encode {kind}: {cause}") from None
    return network


@contextmanager
def _quietly() -> Iterator[None]:
    logging = _library("transformers.utils.logging")
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()
