"""What `from_torch` makes of a model's weights, names, arguments and results, and what it refuses."""

import jax
import numpy as np
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.autodiff.weights import weight_name

pytestmark = [pytest.mark.tool, pytest.mark.usefixtures("quick_compiles")]
torch = pytest.importorskip("torch")
nn = torch.nn


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(7, 4), nn.Linear(4, 7, bias=False)
        self.blocks = nn.ModuleList([nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Dropout())])
        self.head.weight = self.embed.weight

    def forward(self, ids, scale=None, twice=False):
        x = self.blocks[0](self.embed(ids))
        x = self.blocks[0](x) if twice else x
        return {"logits": self.head(x if scale is None else x * scale), "state": (x, None)}


IDS = torch.tensor([[1, 5, 2]])


def weights_of(module):
    return [name for op in module.walk() if (name := weight_name(op))]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-4, atol=1e-5, strict=True)


def test_a_model_is_the_nn_ops_that_a_person_would_write_with_each_weight_once():
    module = tl.from_torch(Tied().eval(), IDS, twice=True)
    layers = [name.removeprefix("nn.") for name in op_names(module) if name != "nn.init"]
    assert layers == ["embedding", "linear", "leaky_relu", "linear", "leaky_relu", "permute", "linear"]
    assert sorted(weights_of(module)) == ["blocks.0.0.bias", "blocks.0.0.weight", "embed.weight"]


def test_ops_have_the_scopes_of_their_layers_and_the_lines_of_the_model():
    first = next(op for op in tl.from_torch(Tied().eval(), IDS).walk() if op.name == "nn.linear")
    assert first.location.scope == "blocks.0/0/linear" and "self.blocks[0](self.embed(ids))" in first.location.quote()


def test_arguments_go_by_position_or_name_and_results_keep_their_structure():
    model, scale = Tied().eval(), nn.Parameter(torch.randn(4))
    module, wanted = tl.from_torch(model, IDS, twice=True, scale=scale), model(IDS, scale, True)
    for got in tl.run(module, IDS, scale), tl.run(module, IDS, scale=scale), tl.to_jax(module)(scale=scale, ids=IDS):
        assert_close(got["logits"], wanted["logits"])
        assert got["state"][1] is None
    with pytest.raises(tl.RunError, match="takes ids, scale, but got ids, scale, twice"):
        tl.run(module, IDS, scale=scale, twice=False)
    assert tl.check(module, tl.apply(module, "convert-nn-to-stablehlo"), inputs=(IDS, scale))


def test_the_models_that_a_function_calls_keep_their_names():
    first, second, x = nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False), torch.ones(2)
    assert (
        weights_of(tl.from_torch(lambda x: first(x)[0], x)) == weights_of(tl.from_torch(first.forward, x)) == ["weight"]
    )
    assert weights_of(tl.from_torch(lambda x: second(first(x)), x)) == ["first.weight", "second.weight"]


def test_one_tensor_given_twice_is_two_arguments():
    module = tl.from_torch(torch.sub, x := torch.ones(2), x)
    assert tl.run(module, [3, 4], [1, 1]).tolist() == [2, 3]


def test_training_the_model_afterwards_leaves_the_module_alone():
    model, x = nn.Linear(2, 2), torch.ones(2)
    module, wanted = tl.from_torch(model, x), model(x)
    for parameter in model.parameters():
        parameter.data.zero_()
    assert_close(tl.run(module, x), wanted)


def test_bfloat16_stays_bfloat16():
    model, x = nn.Linear(4, 2).bfloat16(), torch.randn(3, 4).bfloat16()
    got = tl.run(tl.from_torch(model, x), x)
    assert got.dtype.name == "bfloat16"
    np.testing.assert_allclose(got.astype(np.float32), model(x).detach().float(), atol=0.05)


def test_a_number_beside_float16_keeps_its_range():
    x = torch.tensor([7e-4, 7e3]).half()
    got = tl.run(tl.from_torch(lambda x: torch.stack([x[0] * 1e5, x[1] / 7e4]), x), x)
    np.testing.assert_allclose(got, [70, 0.1], rtol=2e-3)


@pytest.mark.parametrize("is_in_place", [True, False])
def test_a_model_that_keeps_state_is_refused(is_in_place):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            self.calls = self.calls.add_(1) if is_in_place else self.calls + 1
            return x + self.calls

    with pytest.raises(tl.UnsupportedError, match=r"changes the model's 0.calls.*Pass the state in"):
        tl.from_torch(nn.Sequential(Counter()).eval(), torch.ones(1))


def test_an_exported_program_is_imported_at_the_sizes_given_or_those_of_its_examples():
    model, longer = Tied().eval(), IDS.repeat(1, 2)
    program = torch.export.export(model, (IDS,), dynamic_shapes=[{1: torch.export.Dim("length")}])
    module = tl.from_torch(program)
    assert_close(tl.run(module, IDS)["logits"], model(IDS)["logits"])
    assert_close(tl.run(tl.from_torch(program, longer), longer)["logits"], model(longer)["logits"])
    assert "blocks.0.0.weight" in weights_of(module)
    assert "blocks.0/0/linear" in {op.location.scope for op in module.walk()}


def test_a_transformer_takes_its_mask_as_an_input():
    model, x = nn.Transformer(4, 2, 1, 1, 4, batch_first=True).eval(), torch.randn(1, 3, 4)
    module = tl.from_torch(model, x, x, tgt_mask=nn.Transformer.generate_square_subsequent_mask(3))
    mask = torch.randn(3, 3)
    assert_close(tl.run(module, x, x, mask), model(x, x, tgt_mask=mask))


def test_gradients_are_taken_by_the_names_of_weights():
    model, scale, g = Tied().eval(), torch.randn(4, requires_grad=True), torch.randn(1, 3, 7)
    backward = tl.grad(tl.from_torch(model, IDS, scale), wrt=["embed.weight", 1, "blocks.0.0.weight"])
    (model(IDS, scale)["logits"] * g).sum().backward()
    wanted = model.embed.weight.grad, scale.grad, model.blocks[0][0].weight.grad.T
    for ours, theirs in zip(tl.run(backward, IDS, scale, g, torch.zeros(1, 3, 4)), wanted, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("layer", [nn.Dropout, lambda: nn.BatchNorm1d(3)])
def test_a_layer_in_training_mode_is_refused_and_left_as_it_was(layer):
    model = nn.Sequential(layer())
    with pytest.raises(tl.UnsupportedError, match=r"Call model.eval\(\) first"):
        tl.from_torch(model, torch.randn(2, 3))
    assert model.training and not any(each.any() for name, each in model.named_buffers() if "var" not in name)


def test_one_error_lists_every_unsupported_op_with_its_layers():
    class Odd(nn.Module):
        def forward(self, x):
            return x.mode(0)[0] + torch.rand(3)

    with pytest.raises(
        tl.UnsupportedError, match=r"(?s)2 kinds of op:\n  mode, in 0, 1: .*\n  rand, in 0, 1: .*random"
    ):
        tl.from_torch(nn.Sequential(Odd(), Odd()), torch.randn(2, 3))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, r"(?s)branches here on the value of a tensor.*x.sum\(\) > 0"),
        (lambda x: x[x > 0], "size of its result depends on the inputs"),
        (lambda x: x @ x, r"(?s)cannot trace the model with these arguments.*x @ x"),
        (lambda x: "cat", "returns a str"),
        (nn.ReLU, "takes a torch.nn.Module"),
    ],
)
def test_what_cannot_be_exported_is_a_short_error(model, message, capsys):
    with pytest.raises(tl.Error, match=message):
        tl.from_torch(model, torch.randn(2, 3))
    assert "def forward" not in capsys.readouterr().err


@pytest.mark.parametrize("ours", ["exporting.as_pytree", "exporting._saved_buffers", "writes._writes_matter"])
def test_a_bug_of_ours_is_not_blamed_on_the_model(ours, monkeypatch):
    monkeypatch.setattr(f"tensorlab.frontends.torch.{ours}", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tl.from_torch(nn.ReLU(), torch.randn(2, 3))


def test_from_jax_points_to_from_torch():
    model, x = nn.Linear(2, 2), np.ones(2, np.float32)
    for fn, arg in (model, x), (lambda x: model(x), x), (lambda x: torch.tanh(x), x), (jax.nn.relu, torch.ones(2)):
        with pytest.raises(tl.Error, match=r"tl\.from_torch"):
            tl.from_jax(fn, arg)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, at: x.scatter(0, at, 1.0),
        lambda x, at: x.scatter_reduce(0, at, x, "amax"),
        lambda x, at: x.index_copy(0, at, x[:2]),
        lambda x, at: x.index_put((at,), x[:2]),
        lambda x, at: nn.functional.one_hot(at, 3),
        lambda x, at: nn.functional.nll_loss(x.expand(2, 3), at),
    ],
)
def test_an_index_out_of_range_is_an_error(model):
    x, at = torch.randn(3), torch.tensor([2, 0])
    module = tl.from_torch(model, x, at)
    assert_close(tl.run(module, x, at), model(x, at))
    with pytest.raises(tl.RunError, match=r"index 3, which is outside \[0, 3\)"):
        tl.run(module, x, at + 1)


def test_a_file_of_weights_is_not_taken_for_text(tmp_path):
    model = nn.Linear(2, 2)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    tl.save(tl.from_torch(model, torch.ones(2)), tmp_path / "model.mlir")
    for name in "model.pt", "model.mlir.safetensors":
        with pytest.raises(tl.UnsupportedError, match="holds weights, but no program"):
            tl.load(tmp_path / name)
