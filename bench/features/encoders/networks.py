"""Load an encoder with its library, and run it. Code that comes with the weights is never run."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.errors import UserError, import_extra, some
from bench.features.encoders.weights import check_weights, folder_of, short_name
from bench.models.threads import thread_count
from bench.rows import blocks

IMAGES_AT_ONCE = {"cpu": 4, "other": 32}  # on a CPU, a larger batch only leaves the cache
SPECIAL_TOKENS = 16  # more than any tokenizer and its prompt add


class Network:
    def encode(self, samples: Any) -> np.ndarray:
        """(n_samples, width)."""
        raise NotImplementedError

    def are_cut(self, samples: Any) -> np.ndarray:
        return np.zeros(len(samples), dtype=bool)


class Sentences(Network):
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

    are_cut = Network.are_cut

    def encode(self, samples: Any) -> np.ndarray:
        return np.array([super(PackagedVision, self).encode([_picture(sample)])[0] for sample in samples])


class Vision(Network):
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
def network_for(encoder: str, kind: str) -> Network:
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
