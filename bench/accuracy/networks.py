"""BERT, ViT, ResNet and one rank of a tensor-parallel Llama, as StableHLO with no weights.

Matmuls take bf16 and the rest is f32, as under the vendor's `--auto-cast matmult`. Llama's
activations are bf16 throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, PartitionSpec

Array = Any
HEAD = 64  # the width of an encoder's head
LLAMA_HEAD, LLAMA_WIDTH, LLAMA_HEADS, LLAMA_LAYERS = 128, 4096, 32, 32


class Inputs:
    """Hands out a network's inputs and weights. A first pass only notes their shapes."""

    def __init__(self, given: tuple[Array, ...] | None = None) -> None:
        self.given = given
        self.shapes: list[jax.ShapeDtypeStruct] = []
        self.donated: list[int] = []

    def __call__(self, *shape: int, dtype: Any = jnp.bfloat16, donate: bool = False) -> Array:
        if donate:
            self.donated.append(len(self.shapes))
        self.shapes.append(jax.ShapeDtypeStruct(shape, dtype))
        return jnp.zeros(shape, dtype) if self.given is None else self.given[len(self.shapes) - 1]


Network = Callable[[Inputs], Any]


def stablehlo(network: Network, ranks: int = 1) -> str:
    """With several ranks, every shape is that of one rank."""

    def on_ranks(function: Callable[..., Any]) -> Callable[..., Any]:
        if ranks == 1:
            return function
        mesh, whole = AbstractMesh((ranks,), ("ranks",)), PartitionSpec()
        return jax.shard_map(function, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)

    noted = Inputs()
    jax.eval_shape(on_ranks(lambda: network(noted)))
    function = jax.jit(
        on_ranks(lambda *given: network(Inputs(given))), donate_argnums=noted.donated
    )
    return str(function.trace(*noted.shapes).lower(lowering_platforms=("tpu",)).as_text())


def product(spec: str, left: Array, right: Array) -> Array:
    narrow = (side.astype(jnp.bfloat16) for side in (left, right))
    return jnp.einsum(spec, *narrow, preferred_element_type=jnp.float32)


def dense(take: Inputs, x: Array, width: int) -> Array:
    return product("...k,kn->...n", x, take(x.shape[-1], width)) + take(width, dtype=jnp.float32)


def layer_norm(take: Inputs, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    normal = centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-12)
    return normal * take(x.shape[-1], dtype=jnp.float32) + take(x.shape[-1], dtype=jnp.float32)


def self_attention(take: Inputs, x: Array) -> Array:
    batch, length, width = x.shape
    q, k, v = (dense(take, x, width).reshape(batch, length, -1, HEAD) for _ in range(3))
    weights = jax.nn.softmax(product("bqhd,bkhd->bhqk", q, k) / HEAD**0.5)
    return dense(take, product("bhqk,bkhd->bqhd", weights, v).reshape(x.shape), width)


def feed_forward(take: Inputs, x: Array) -> Array:
    width = x.shape[-1]
    return dense(take, jax.nn.gelu(dense(take, x, 4 * width), approximate=False), width)


def bert(take: Inputs, batch: int, length: int, width: int, layers: int) -> Array:
    tokens = take(batch, length, dtype=jnp.int32)
    x = take(30522, width, dtype=jnp.float32)[tokens] + take(length, width, dtype=jnp.float32)
    x = layer_norm(take, x)
    for _ in range(layers):
        x = layer_norm(take, x + self_attention(take, x))
        x = layer_norm(take, x + feed_forward(take, x))
    return x, jnp.tanh(dense(take, x[:, 0], width))


def vit(take: Inputs, batch: int) -> Array:
    image = take(batch, 3, 14, 16, 14, 16, dtype=jnp.float32)
    x = dense(take, image.transpose(0, 2, 4, 1, 3, 5).reshape(batch, 196, 768), 768)
    first = jnp.broadcast_to(take(768, dtype=jnp.float32), (batch, 1, 768))
    x = jnp.concatenate([first, x], axis=1) + take(197, 768, dtype=jnp.float32)
    for _ in range(12):
        x = x + self_attention(take, layer_norm(take, x))
        x = x + feed_forward(take, layer_norm(take, x))
    return dense(take, layer_norm(take, x[:, 0]), 1000)


def convolution(take: Inputs, x: Array, channels: int, size: int, stride: int = 1) -> Array:
    """Its batch norm is folded into the weights and a bias."""
    weights = take(channels, x.shape[1], size, size)
    y = jax.lax.conv_general_dilated(
        x.astype(jnp.bfloat16),
        weights,
        (stride, stride),
        [(size // 2, size // 2)] * 2,
        preferred_element_type=jnp.float32,
    )
    return y + take(channels, 1, 1, dtype=jnp.float32)


def residual_block(take: Inputs, x: Array, channels: int, stride: int, is_deep: bool) -> Array:
    if is_deep:
        y = jax.nn.relu(convolution(take, x, channels, 1))
        y = convolution(
            take, jax.nn.relu(convolution(take, y, channels, 3, stride)), 4 * channels, 1
        )
    else:
        y = convolution(take, jax.nn.relu(convolution(take, x, channels, 3, stride)), channels, 3)
    shortcut = x if x.shape == y.shape else convolution(take, x, y.shape[1], 1, stride)
    return jax.nn.relu(y + shortcut)


def resnet(take: Inputs, batch: int, blocks: tuple[int, ...], is_deep: bool) -> Array:
    x = jax.nn.relu(convolution(take, take(batch, 3, 224, 224, dtype=jnp.float32), 64, 7, 2))
    padding = [(0, 0), (0, 0), (1, 1), (1, 1)]
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), padding)
    for stage, count in enumerate(blocks):
        for block in range(count):
            x = residual_block(take, x, 64 << stage, 2 if stage and not block else 1, is_deep)
    return dense(take, x.mean((2, 3)), 1000)


@dataclass(frozen=True)
class Llama:
    """Heads and widths are padded to a multiple of the ranks."""

    key_heads: int
    hidden: int
    vocabulary: int
    ranks: int
    is_quantised: bool

    def share(self, count: int) -> int:
        return -(-count // self.ranks)

    def project(self, take: Inputs, x: Array, width: int) -> Array:
        if not self.is_quantised:
            return x @ take(x.shape[-1], width)
        return x @ take(x.shape[-1], width, dtype=jnp.int8).astype(x.dtype) * take(width)


def rms_norm(take: Inputs, x: Array) -> Array:
    wide = x.astype(jnp.float32)
    normal = wide * jax.lax.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-5)
    return normal.astype(x.dtype) * take(x.shape[-1])


def rotate(x: Array, cosine: Array, sine: Array) -> Array:
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cosine - second * sine, second * cosine + first * sine], -1)


def llama(take: Inputs, model: Llama, batch: int, tokens: int, context: int) -> Any:
    """A prompt's tokens attend to one another, and a single token to a cache of `context`."""
    heads, key_heads = model.share(LLAMA_HEADS), model.share(model.key_heads)
    x = take(model.vocabulary, LLAMA_WIDTH)[take(batch, tokens, dtype=jnp.int32)]
    angles = [take(tokens, 1, LLAMA_HEAD // 2) for _ in range(2)]
    position = take(dtype=jnp.int32) if tokens == 1 else 0
    visible = jnp.arange(context) <= position + jnp.arange(tokens)[:, None]
    caches = []
    for _ in range(LLAMA_LAYERS):
        normal = rms_norm(take, x)
        q, k, v = (
            model.project(take, normal, count * LLAMA_HEAD).reshape(batch, tokens, count, -1)
            for count in (heads, key_heads, key_heads)
        )
        q, k = rotate(q, *angles), rotate(k, *angles)
        if tokens == 1:
            k, v = (
                jax.lax.dynamic_update_slice_in_dim(
                    take(batch, context, key_heads, LLAMA_HEAD, donate=True), new, position, 1
                )
                for new in (k, v)
            )
        caches += [k, v]
        q = q.reshape(batch, tokens, key_heads, -1, LLAMA_HEAD)
        scores = product("bqhgd,bkhd->bhgqk", q, k) / LLAMA_HEAD**0.5
        weights = jax.nn.softmax(jnp.where(visible, scores, -1e30))
        mixed = product("bhgqk,bkhd->bqhgd", weights, v).astype(x.dtype).reshape(batch, tokens, -1)
        x = x + jax.lax.psum(model.project(take, mixed, LLAMA_WIDTH), "ranks")
        normal = rms_norm(take, x)
        gate, up = (model.project(take, normal, model.share(model.hidden)) for _ in range(2))
        x = x + jax.lax.psum(model.project(take, jax.nn.silu(gate) * up, LLAMA_WIDTH), "ranks")
    return model.project(take, rms_norm(take, x[:, -1]), model.share(model.vocabulary)), caches


def transposed_product(take: Inputs, depth: int, rows: int, columns: int) -> Array:
    return take(depth, rows, dtype=jnp.float32).T @ take(depth, columns, dtype=jnp.float32)
