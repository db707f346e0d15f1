"""The layers of whisper-tiny.en, on either Keras backend.

Only the batch's size is ever read from a shape, so the exported graphs take any length without computing
shapes, which XNNPACK could not run.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from keras import ops

from earwitness.arrays import Tensor
from earwitness.recognisers.whisper.shapes import HEAD_WIDTH, HEADS, LAYERS, WIDTH
from earwitness.recognisers.whisper.weights import EMBEDDING

Memory: TypeAlias = tuple[Tensor, Tensor]  # one layer's keys and values, each [batch, HEADS, n, HEAD_WIDTH]


class Network:
    """The encoder and decoder over weights that go by the names of `read_weights`."""

    def __init__(self, weights: Mapping[str, Tensor], *, head_by_head: bool = False) -> None:
        """With `head_by_head`, the encoder's attention takes a sixth of the memory, in a larger graph."""
        self.weights = {name: ops.convert_to_tensor(array) for name, array in weights.items()}
        self._encoder_parts = HEADS if head_by_head else 1

    def encode(
        self, features: Tensor, positions: Tensor, tail: Tensor | None = None, bias: Tensor | None = None
    ) -> list[Memory]:
        """The memory of each layer of the encoder, then that of the audio for each layer of the decoder.

        Features are [batch, 2 * steps, BANDS] and positions [steps, WIDTH]. Each memory ends with its own
        part of the tail, which is keys and values in turn. `bias` is added to attention's scores.
        """
        memories: list[Memory] = []

        def remember(x: Tensor, name: str) -> Memory:
            memory = self._memory(x, name)
            if tail is not None:
                at = 2 * len(memories)
                memory = _extended(memory, (tail[at], tail[at + 1]))
            memories.append(memory)
            return memory

        x = ops.pad(features, [(0, 0), (1, 1), (0, 0)])
        x = _gelu(self._dense(ops.concatenate([x[:, :-2], x[:, 1:-1], x[:, 2:]], -1), "encoder.conv1"))
        pairs = ops.reshape(ops.pad(x, [(0, 0), (1, 1), (0, 0)]), (x.shape[0], -1, 2 * WIDTH))
        x = ops.concatenate([pairs[:, :-1], pairs[:, 1:, :WIDTH]], -1)
        x = _gelu(self._dense(x, "encoder.conv2")) + positions
        for layer in range(LAYERS):
            name = f"encoder.layers.{layer}"
            normal = self._norm(x, f"{name}.self_attn_layer_norm")
            memory = remember(normal, f"{name}.self_attn")
            x += self._attend(normal, memory, bias, f"{name}.self_attn", self._encoder_parts)
            x += self._feed_forward(x, name)
        encoding = self._norm(x, "encoder.layer_norm")
        for layer in range(LAYERS):
            remember(encoding, f"decoder.layers.{layer}.encoder_attn")
        return memories

    def decode(
        self, x: Tensor, mask: Tensor, audio: Sequence[Memory], bias: Tensor, past: Sequence[Memory] = ()
    ) -> tuple[Tensor, list[Memory]]:
        """The final states of embedded tokens [batch, n, WIDTH], and their own keys and values.

        `mask` [n, past + n] is added to attention's scores among tokens, and `bias` to those for audio.
        """
        added = []
        for layer in range(LAYERS):
            name = f"decoder.layers.{layer}"
            normal = self._norm(x, f"{name}.self_attn_layer_norm")
            added.append(self._memory(normal, f"{name}.self_attn"))
            memory = _extended(past[layer], added[-1]) if past else added[-1]
            x += self._attend(normal, memory, mask, f"{name}.self_attn")
            normal = self._norm(x, f"{name}.encoder_attn_layer_norm")
            x += self._attend(normal, audio[layer], bias, f"{name}.encoder_attn")
            x += self._feed_forward(x, name)
        return self._norm(x, "decoder.layer_norm"), added

    def logits(self, states: Tensor) -> Tensor:
        """Each token's score [..., VOCABULARY] for coming next."""
        return ops.matmul(states, ops.transpose(self.weights[EMBEDDING]))

    def _dense(self, x: Tensor, name: str) -> Tensor:
        matrix, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        rows = ops.matmul(ops.reshape(x, (-1, matrix.shape[1])), ops.transpose(matrix))
        return ops.reshape(rows if bias is None else rows + bias, (x.shape[0], -1, matrix.shape[0]))

    def _norm(self, x: Tensor, name: str) -> Tensor:
        centred = x - ops.mean(x, -1, keepdims=True)
        normal = centred * ops.rsqrt(ops.mean(ops.square(centred), -1, keepdims=True) + 1e-5)
        return normal * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _heads(self, x: Tensor, name: str) -> Tensor:
        split = ops.reshape(self._dense(x, name), (x.shape[0], -1, HEADS, HEAD_WIDTH))
        return ops.transpose(split, (0, 2, 1, 3))

    def _memory(self, x: Tensor, name: str) -> Memory:
        return self._heads(x, f"{name}.k_proj"), self._heads(x, f"{name}.v_proj")

    def _attend(self, x: Tensor, memory: Memory, bias: Tensor | None, name: str, parts: int = 1) -> Tensor:
        def mix(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            scores = ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2)))
            return ops.matmul(ops.softmax(scores if bias is None else scores + bias), values)

        whole = (self._heads(x, f"{name}.q_proj"), *memory)
        if parts == 1:
            mixed = mix(*whole)
        else:
            mixed = ops.concatenate(list(map(mix, *(ops.split(tensor, parts, 1) for tensor in whole))), 1)
        joined = ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (x.shape[0], -1, WIDTH))
        return self._dense(joined, f"{name}.out_proj")

    def _feed_forward(self, x: Tensor, name: str) -> Tensor:
        wide = _gelu(self._dense(self._norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self._dense(wide, f"{name}.fc2")


def flat(memories: Sequence[Memory]) -> list[Tensor]:
    """Keys and values in turn."""
    return [tensor for memory in memories for tensor in memory]


def _extended(first: Memory, second: Memory) -> Memory:
    return ops.concatenate([first[0], second[0]], 2), ops.concatenate([first[1], second[1]], 2)


def _gelu(x: Tensor) -> Tensor:
    return ops.gelu(x, approximate=False)
