"""Hugging Face's models with random weights, for `models.py`. Each row of `MODELS` gives a model and its input."""

import sys

import torch

sys.modules["kernels"] = None  # `transformers` looks for a package of this name, and would find our benchmark.

import transformers as hf  # noqa: E402


class Hidden(torch.nn.Module):
    """The last hidden state of a model."""

    def __init__(self, config):
        super().__init__()
        self.model = hf.AutoModel.from_config(config)

    def forward(self, x):
        return self.model(x).last_hidden_state


def transformer(width, layers, heads):
    sizes = {"hidden_size": width, "intermediate_size": 4 * width}
    return sizes | {"num_hidden_layers": layers, "num_attention_heads": heads}


def image(size):
    return torch.randn(1, 3, size, size)


def tokens(count):
    return torch.randint(0, 8000, (1, count))


MODELS = {
    "ResNet-50": lambda: (Hidden(hf.ResNetConfig()), image(224)),
    "MobileNetV1": lambda: (Hidden(hf.MobileNetV1Config(initializer_range=0.15)), image(224)),
    "DeiT-Tiny": lambda: (Hidden(hf.ViTConfig(**transformer(192, 12, 3))), image(224)),
    "BERT-Small": lambda: (Hidden(hf.BertConfig(**transformer(512, 4, 8))), tokens(128)),
    "Llama": lambda: (Hidden(hf.LlamaConfig(**transformer(512, 4, 8), vocab_size=8000, use_cache=False)), tokens(64)),
}
