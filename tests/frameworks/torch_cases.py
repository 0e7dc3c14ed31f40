"""Run with PyTorch: exports each case into a folder, with its inputs and PyTorch's results."""

import copy
import json
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
import trntune
from trntune.frameworks.pytorch import archive, graph, types
from trntune.frameworks.pytorch.program import from_exported, values_of


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def floats(*shape):
    return torch.randn(shape)


def integers(low, high, *shape):
    return torch.randint(low, high, shape)


def arithmetic(x, y, n):
    return (
        *(torch.add(x, y, alpha=2), 3 - x, x / y, x**2, 2**x, x.clamp(-y, y), x.relu()),
        *(F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.elu(x), F.leaky_relu(x)),
        *(F.softplus(x), F.hardswish(x), x.trunc(), x.sign(), x.round(), x.abs().log2()),
        *(torch.atan2(x, y), x % y, torch.fmod(x, y), x // y, n // 3, n % -3, n / 2, n * x),
        *(torch.div(n, 4, rounding_mode="trunc"), (n & 6) | 1, n >> 1, ~(n > x), x.isnan()),
        *(torch.where(x > 0, x, 0.5), x.masked_fill(n < 0, -1e9), torch.lerp(x, y, 0.3)),
        torch.logical_xor(n, x > 0) + (n == 1),
    )


def movement(x):
    return (
        *(x.permute(2, 0, 1).reshape(6, -1), x[:, -3:, 1::2], x[-1], x.flip(0, 2), x.roll(2, 1)),
        *(x.repeat(2, 1, 2), x.repeat_interleave(2, 1), torch.stack(x.unbind(0), 2), x.tril(1)),
        *(torch.cat(x.chunk(2, -1)[::-1], -1), x.diagonal(1, 1, 2), x.unfold(2, 3, 2)),
        *(
            F.pad(x, (1, -1, 0, 2), value=3),
            F.pad(x, (2, 1), "reflect"),
            F.pad(x, (0, 2), "replicate"),
        ),
        *(x.view(torch.int32), x + torch.arange(1, 4, 0.5), x.new_ones(3) + torch.eye(3)),
    )


def indexing(x, rows, places):
    wide = rows[:, None].expand(-1, 6)
    return (
        *(x[rows], x[:, rows - 4], x[rows, rows], x.index_select(1, rows), x.gather(1, places)),
        *(x.gather(0, wide), x.scatter(1, places[:, :1], 2.0), x.scatter_add(0, wide, x)),
        x.scatter_reduce(1, places, x, "amax", include_self=False),
        x.scatter_reduce(1, places, x, "mean"),
        *(x.index_add(0, rows, x[:3]), x.index_put((rows,), x[0], True), F.one_hot(rows, 5)),
        *(
            x.index_fill(1, rows, 1),
            x.masked_scatter(x > 0, x.flip(0)),
            F.embedding(places, x),
            F.embedding_bag(places, x),
        ),
    )


def reductions(x):
    return (
        *(x.sum(), x.mean((0, 2), True), x.prod(1), x.amin(-1), *x.max(1), x.argmin(), x.std(0)),
        *((x > 1).any(1), (x > -2).all(), (x > 0).sum(0), x.cumsum(1), x.norm(dim=-1)),
        *(*x.sort(1, descending=True), *x.topk(2, 0, largest=False), x.logsumexp(2)),
        *(x.softmax(1), x.log_softmax(-1), F.layer_norm(x, (5, 6)), F.rms_norm(x, (6,))),
        *(F.group_norm(x, 5), F.normalize(x), F.cross_entropy(x[0], x[1].argmax(1))),
    )


def contractions(x, w):
    heads, shown = x.view(1, 4, 5, 6), x[0, :, :5] > 0.8
    return (
        *(x @ w, x @ w[:, 0], x @ x.mT, F.linear(x, w.T, w[0]), torch.einsum("bij,bik->jk", x, x)),
        torch.addmm(w[0], x[0], w, beta=2, alpha=3),
        F.scaled_dot_product_attention(
            heads, heads[:, :2], heads[:, 2:], is_causal=True, enable_gqa=True
        ),
        F.scaled_dot_product_attention(heads, heads, heads, shown & (shown.cumsum(0) > 1)),
        F.scaled_dot_product_attention(heads, heads, heads, x[1, :, :5], scale=0.2),
    )


def windows(x, w):
    return (
        *(
            F.conv2d(x, w, w[:, 0, 0, 0], 2, 1, groups=2),
            F.conv1d(x[0, :, :2], w[..., 0], dilation=2),
        ),
        F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1, groups=2),
        *(F.max_pool2d(x, 3, 2, 1), *F.max_pool2d(x, 2, ceil_mode=True, return_indices=True)),
        *(F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)),
        *(
            F.adaptive_avg_pool2d(x, (3, 4)),
            F.adaptive_avg_pool3d(x, (2, 7, 4)),
            F.interpolate(x, scale_factor=2),
        ),
        *(F.interpolate(x, (5, 9), mode="bilinear"), F.pixel_shuffle(x, 2)),
    )


def updates(x, y):
    twin = x.clone()
    row = twin[1]
    twin.T[2:, ::2] *= 2
    twin[twin < -1] = 0
    y.view(-1)[3:5].add_(1)
    return row + 1, twin.unsqueeze_(0), torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


class Decoder(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.project = nn.Linear(32, 32)
        self.register_buffer("cache", floats(1, 2, length, 16))

    def forward(self, x, position):
        new = self.project(x).view(1, 1, 2, 16).transpose(1, 2)
        self.cache.index_copy_(2, position, new)
        shown = torch.arange(self.cache.shape[2], device=x.device)[None] <= position
        return F.scaled_dot_product_attention(new, self.cache, self.cache, shown)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 7, 2, 3),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, 1),
        )
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1, bias=False), nn.BatchNorm2d(8))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self, x):
        x = self.stem(x)
        y = self.block(x)
        y += x
        return self.head(y.relu_())


SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}


def llama(**sizes):
    sizes = {**SIZES, "num_key_value_heads": 2, "vocab_size": 50, **sizes}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False, **sizes)).eval()


def cases():
    yield "arithmetic", Function(arithmetic), (floats(4, 6), floats(6), integers(-9, 9, 4, 6))
    yield "movement", Function(movement), (floats(4, 5, 6),)
    yield "indexing", Function(indexing), (floats(5, 6), integers(0, 5, 3), integers(0, 5, 4, 3))
    yield "reductions", Function(reductions), (floats(4, 5, 6),)
    yield "contractions", Function(contractions), (floats(4, 5, 6), floats(6, 3))
    yield "windows", Function(windows), (floats(2, 4, 7, 8), floats(4, 2, 3, 3))
    yield "updates", Function(updates), (floats(4, 6), floats(2, 3))
    yield "decoder", Decoder(24), (floats(1, 1, 32), torch.tensor([5]))
    yield "resnet", Residual().eval(), (floats(2, 3, 20, 20),)
    yield "resnet_training", Residual(), (floats(2, 3, 20, 20),)
    yield "llama", llama(initializer_range=0.2), (integers(0, 50, 2, 12),)
    yield "llama_bf16", llama(num_hidden_layers=1).bfloat16(), (integers(0, 50, 1, 12),)
    experts = transformers.MixtralConfig(
        num_key_value_heads=2,
        num_local_experts=4,
        vocab_size=50,
        use_cache=False,
        **SIZES | {"num_hidden_layers": 1},
    )
    yield "mixtral", transformers.MixtralModel(experts).eval(), (integers(0, 50, 2, 12),)
    bert = transformers.BertModel(
        transformers.BertConfig(vocab_size=50, initializer_range=0.2, **SIZES)
    )
    yield "bert", bert.eval(), (integers(0, 50, 2, 12), torch.ones(2, 12).tril(9).long())
    vit = transformers.ViTModel(
        transformers.ViTConfig(image_size=16, patch_size=4, initializer_range=0.2, **SIZES)
    )
    yield "vit", vit.eval(), (floats(2, 3, 16, 16),)


def save(folder, prefix, tensors):
    for number, tensor in enumerate(tensors):
        bits = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
        np.save(folder / f"{prefix}{number}.npy", bits.detach().contiguous().numpy())
    return [{"dtype": types.form_of(None, tensor).type} for tensor in tensors]


def dump(folder, module, inputs):
    folder.mkdir()
    exported = torch.export.export(module, inputs, strict=False)
    torch.export.save(exported, folder / "model.pt2")
    program = from_exported(exported)
    translated = graph.translate(program)
    (folder / "graph.hlo").write_text(translated.text)
    (folder / "from_file.hlo").write_text(graph.translate(archive.read(folder / "model.pt2")).text)

    if folder.name == "llama":
        split = {"[qkv]_proj.weight": 0, "up_proj.weight": 0, "o_proj.weight": 1, "lm_head.*": 0}
        (folder / "split.hlo").write_text(graph.translate(program, graph.Split(2, split)).text)

    tensors = values_of(exported, inputs, {})
    tensors = [tensors[number] for number in translated.parameters]
    meta, before = {"inputs": save(folder, "in", tensors)}, [x.clone() for x in tensors]
    results = torch.utils._pytree.tree_leaves(module(*inputs))
    changed = [x for x, old in zip(tensors, before, strict=True) if not torch.equal(x, old)]
    meta["outputs"] = save(folder, "out", results + changed)
    (folder / "meta.json").write_text(json.dumps(meta))


def message_of(*arguments, **keywords):
    try:
        trntune.predict(*arguments, **keywords)
    except trntune.Error as error:
        return str(error)
    return None


def error_of_run():
    """A step of decoding, which must leave the cache as PyTorch's does."""
    ours, inputs = Decoder(24), (floats(1, 1, 32), torch.tensor([3]))
    theirs = copy.deepcopy(ours)
    differences = trntune.run(ours, *inputs) - theirs(*inputs), ours.cache - theirs.cache
    return max(difference.abs().max().item() for difference in differences)


def checks():
    """The problems of a model: by itself, in shapes, against itself, and against another."""

    def problems(*arguments, **keywords):
        try:
            return trntune.check(*arguments, **keywords).problems
        except trntune.CheckError as error:
            return [problem.kind for problem in error.problems]

    model, other, x = nn.Linear(16, 8), nn.Linear(16, 8), floats(4, 16)
    return [
        problems(model, x),
        problems(torch.export.export(model, (x,))),
        problems(model, x, reference=model),
        problems(model, x, reference=other),
    ]


def predictions(folder):
    with torch.device("meta"):
        large = llama(hidden_size=512, num_hidden_layers=1).bfloat16()
        tokens, x = integers(0, 50, 1, 2048), floats(8, 4)
    translated = graph.translate(from_exported(graph.export(large, (tokens,), {})))
    (folder / "large.hlo").write_text(translated.text)
    rows = {"inputs": ({0: torch.export.Dim("rows")},)}
    flatten = Function(lambda x: x.reshape(x.shape[0] * 2, 2).exp())
    dynamic = torch.export.export(flatten, (x,), dynamic_shapes=rows, strict=False)
    torch.export.save(dynamic, folder / "dynamic.pt2")
    return {
        "module": trntune.predict(flatten, x).latency_ns,
        "exported": trntune.predict(dynamic).latency_ns,
        "run": error_of_run(),
        "checks": checks(),
        "refusal": message_of(Function(lambda x: x.nonzero()), x),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, module, inputs in cases():
        if name in sys.argv[2:] or not sys.argv[2:]:
            dump(Path(sys.argv[1], name), module, inputs)
    print(json.dumps(predictions(Path(sys.argv[1]))))
