"""Tiny encoders with seeded random weights, saved as real ones are. Tests that need one skip without the extra."""

import pytest

WORDS = "win a free prize see you at lunch b c d e good bad film the"
LONGEST = 24  # tokens
SMALL = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def _library(seed):
    pytest.importorskip("sentence_transformers")
    import transformers

    transformers.set_seed(seed)
    return transformers


def save_text_encoder(folder, seed=0):
    """A bare transformer, which sentence-transformers pools by its mean."""
    library, tokens = _library(seed), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    library.BertTokenizer(vocab=vocabulary, model_max_length=LONGEST).save_pretrained(folder)
    library.BertModel(library.BertConfig(vocab_size=len(tokens), **SMALL)).save_pretrained(folder)
    return folder


def save_image_encoder(folder, seed=0, kind="dinov2"):
    library, shape = _library(seed), SMALL | {"image_size": 28, "patch_size": 14}
    models = {
        "dinov2": lambda: library.Dinov2Model(library.Dinov2Config(**shape)),
        "classifier": lambda: library.ViTForImageClassification(library.ViTConfig(**shape)),
        "resnet": lambda: library.ResNetModel(library.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])),
        "clip": lambda: library.CLIPModel(library.CLIPConfig(text_config=SMALL, vision_config=shape, projection_dim=8)),
    }
    models[kind]().save_pretrained(folder)
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 28, "width": 28}}
    library.BitImageProcessorPil(**sizes).save_pretrained(folder)
    return folder
