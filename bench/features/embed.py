"""Where an encoder's weights are, and which they are.

An encoder is a hub name or a folder. Pinned, it ends in `@` and its revision: a commit, or the folder's checksum.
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
from typing import Annotated, Any, Self

import numpy as np
import xxhash
from PIL import Image
from pydantic import Field

from bench.console import stderr
from bench.errors import Unsuitable, UserError, import_extra, missing_extra, some
from bench.features.chain import Branches, Chain, Fork, Stored, Transformer
from bench.features.tables import Encode, text_columns
from bench.utils.files import cache_home, hide_home, replacing
from bench.utils.rows import blocks, thread_count
from bench.utils.wording import visible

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


# JOINED: Load an encoder with its library, and run it. Code that comes with the weights is never run.

IMAGES_AT_ONCE = {"cpu": 4, "other": 32}  # on a CPU, a larger batch only leaves the cache
SPECIAL_TOKENS = 16  # more than any tokenizer and its prompt add


class EncoderNetwork:
    def encode(self, samples: Any) -> np.ndarray:
        """(n_samples, width)."""
        raise NotImplementedError

    def are_cut(self, samples: Any) -> np.ndarray:
        return np.zeros(len(samples), dtype=bool)


class Sentences(EncoderNetwork):
    """Any text encoder; one with no pooling of its own gets the mean of its tokens."""

    def __init__(self, folder: Path) -> None:
        library = _library("sentence_transformers")
        self.model = library.SentenceTransformer(str(folder), local_files_only=True, trust_remote_code=False)

    def encode(self, samples: Any) -> np.ndarray:
        return self.model.encode(list(samples), show_progress_bar=False)

    def are_cut(self, samples: Any) -> np.ndarray:
        cut, limit = super().are_cut(samples), self.model.max_seq_length or np.inf
        # A token is at least a byte, so most texts need no second look.
        if long := [row for row, text in enumerate(samples) if len(text.encode()) + SPECIAL_TOKENS > limit]:
            tokens = self.model.tokenizer(list(samples[long]), truncation=True, max_length=limit + 1)["input_ids"]
            cut[long] = [len(each) > limit for each in tokens]
        return cut


class PackagedVision(Sentences):
    """An image encoder in the format of sentence-transformers."""

    are_cut = EncoderNetwork.are_cut

    def encode(self, samples: Any) -> np.ndarray:
        return np.array([super(PackagedVision, self).encode([_picture(sample)])[0] for sample in samples])


class Vision(EncoderNetwork):
    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        options = {"local_files_only": True, "trust_remote_code": False}
        self.processor = AutoImageProcessor.from_pretrained(folder, **options)
        model, report = AutoModel.from_pretrained(folder, output_loading_info=True, **options)
        # A classifier's file has no pooler, and the library would make one up from random numbers.
        if lacking := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"it has no weights for {some(lacking, 2)}")
        self.has_pooler = not report["missing_keys"]
        self.model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()

    def encode(self, samples: Any) -> np.ndarray:
        size = IMAGES_AT_ONCE.get(self.model.device.type, IMAGES_AT_ONCE["other"])
        return np.concatenate([self._batch(samples[block]) for block in blocks(len(samples), size)])

    def _batch(self, samples: Any) -> np.ndarray:
        """Only one photo is in memory at its full size."""
        import torch

        inputs = [self.processor(images=_picture(sample), return_tensors="pt") for sample in samples]
        if len({each["pixel_values"].shape for each in inputs}) == 1:
            inputs = [{key: torch.cat([each[key] for each in inputs]) for key in inputs[0]}]
        with torch.inference_mode():
            return torch.cat(list(map(self._pooled, inputs))).float().cpu().numpy()

    def _pooled(self, inputs: Any) -> Any:
        """The model's own summary; without one, its class token or the mean of its last map."""
        inputs = {key: value.to(self.model.device) for key, value in inputs.items()}
        inputs["pixel_values"] = inputs["pixel_values"].to(self.model.dtype)
        output = getattr(self.model, "get_image_features", self.model)(**inputs)  # CLIP has a side for text too
        if self.has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


def _library(name: str) -> Any:
    return import_extra(name, "embeddings", "a pretrained encoder")


def _picture(sample: Any) -> Image.Image:
    return Image.fromarray(sample if isinstance(sample, np.ndarray) else sample.pixels()).convert("RGB")


@lru_cache(maxsize=2)
def network_for(encoder: str, kind: str) -> EncoderNetwork:
    folder, torch = folder_of(encoder), _library("torch")
    check_weights(folder)
    # Its usual lock is a semaphore, which a worker that is stopped would leave behind with a warning.
    _library("tqdm").tqdm.set_lock(threading.RLock())
    torch.set_num_threads(min(torch.get_num_threads(), thread_count()))
    make = Sentences if kind == "text" else PackagedVision if (folder / "modules.json").exists() else Vision
    try:
        with _quietly():
            network = make(folder)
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


# JOINED: The `embed` step. Saved models name its classes and their attributes.

ENCODING = 1  # raise it when the same weights would give a sample another vector
BATCHES = {"images": 32, "text": 256}  # what an interruption loses


class Embed(Transformer):
    """The vectors of a pretrained encoder: a name on the Hugging Face hub, or a folder."""

    takes = "text"
    costly = True
    is_encoder = True

    def __init__(self, model: Annotated[str, Field(min_length=1)] | None = None) -> None:
        self.model = model

    def for_kind(self, kind: str) -> Self:
        if kind not in ("images", "text", "table"):
            raise Unsuitable(f"embed works on images and text, but here it is given {kind}")
        self.takes, self.model = kind, self.model or default_encoder(kind)
        return self

    def transform(self, X: Any) -> Any:
        return self.through(lambda step, samples: (step.transform(samples), 0), X)[0]

    def through(self, stored: Stored, X: Any) -> tuple[Any, float]:
        """Of a table, a branch for each column of text."""
        if self.takes == "images":
            values, seconds = stored(Encoder(str(self.model), "images"), X)
            return np.ascontiguousarray(values[:, :-1]), seconds
        if self.takes == "text":
            return self._of_texts(stored, X)
        if not (names := text_columns(X)):
            raise Unsuitable("embed needs a column of text; name one under the data set's `text`")
        vectors, seconds = self._of_texts(stored, X[names].fillna("").to_numpy(dtype=object).T.ravel())
        return Branches(tuple(np.split(vectors, len(names)))), seconds

    def _of_texts(self, stored: Stored, texts: np.ndarray) -> tuple[np.ndarray, float]:
        order = np.argsort(list(map(len, texts)), kind="stable")  # a batch is padded to its longest text
        values, seconds = stored(Encoder(str(self.model), "text"), texts[order])
        if cut := np.count_nonzero(values[:, -1]):
            message = f"{cut:,} of {len(texts):,} texts are longer than the encoder reads, so only their start counts"
            warnings.warn(message, stacklevel=2)
        return values[np.argsort(order), :-1], seconds


class Encoder(Transformer):
    """What the store keeps for `Embed`: each sample's vector, and last whether it was cut short."""

    costly = True

    def __init__(self, model: str, takes: str) -> None:
        self.model, self.takes, self.batch = model, takes, BATCHES[takes]
        self.activity = f"Encoding {'texts' if takes == 'text' else takes} with {title_of(model)}"

    def identity(self) -> Any:
        """Encoding is too dear to repeat whenever this project or numpy is upgraded."""
        return ENCODING, self.model.rpartition("@")[2], self.takes, library_versions()

    def warm_up(self) -> None:
        network_for(self.model, self.takes)

    def transform(self, X: Any) -> np.ndarray:
        network = network_for(self.model, self.takes)
        return np.column_stack([network.encode(X), network.are_cut(X)]).astype(np.float32)


class Dimensions(Transformer):
    """Stands where `Encode` would count a column's words."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.terms = [f"x{number}" for number in range(X.shape[1])]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X


class EncodeEmbedded(Encode):
    """A table as numbers, with vectors for its text."""

    def __init__(self, embed: Embed) -> None:
        self.embed, self.counts = embed, Dimensions()

    def _cutter(self) -> Fork:
        return Fork([Chain([], []), Chain(["embed"], [self.embed])])


def embed_steps(chain: Chain) -> list[Embed]:
    """Those that run before any learning, which are all but the ones behind a step of the user's."""
    return [step for step in chain.divide()[0].walk() if isinstance(step, Embed)]
