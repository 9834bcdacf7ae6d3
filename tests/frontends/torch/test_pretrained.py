"""Pretrained models from Hugging Face give PyTorch's answers."""

import numpy as np
import pytest

import tensorlab as tl

pytestmark = [pytest.mark.slow, pytest.mark.tool]
torch = pytest.importorskip("torch")


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-3, atol=1e-3, strict=True)


def test_distilgpt2_reads_a_prompt_and_goes_on_from_its_cache(transformers):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")("Once upon a", return_tensors="pt")
    module, wanted = tl.from_torch(model, **prompt), model(**prompt)
    got = tl.run(module, **prompt)
    assert_close(got.logits, wanted.logits)
    assert all(op.name.startswith(("nn.", "func.")) for op in module.walk())

    token = wanted.logits[:, -1:].argmax(-1)
    step = tl.from_torch(model, token, past_key_values=wanted[1])
    assert_close(tl.run(step, token, got[1])[0], model(token, past_key_values=wanted[1]).logits)


def test_resnet_50_classifies_as_in_pytorch(transformers):
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    assert_close(tl.run(tl.from_torch(model, torch.zeros_like(image)), image).logits, model(image).logits)
