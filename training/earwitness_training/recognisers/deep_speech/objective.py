"""What training minimises: CTC at the output and the middle head, and the two copies' disagreement."""

from keras import ops

from earwitness.arrays import Tensor
from earwitness.ctc import BLANK
from earwitness_training.data.batches import Batch
from earwitness_training.recognisers.deep_speech import augmentation
from earwitness_training.recognisers.deep_speech.preset import Preset

_MIDDLE_WEIGHT = 0.3
_IMPOSSIBLE = 1e4  # a CTC loss above this means that the text doesn't fit in the steps


def _disagreement(log_probs: Tensor, steps: Tensor) -> Tensor:
    """The divergence of each copy from the other, which is held still, summed over the clips' steps."""
    other = ops.stop_gradient(ops.roll(log_probs, log_probs.shape[0] // augmentation.COPIES, axis=0))
    divergence = ops.sum(ops.exp(other) * (other - log_probs), axis=-1)
    return ops.sum(ops.where(ops.arange(log_probs.shape[1]) < steps[:, None], divergence, 0.0))


def inputs_for(model: Preset, batch: Batch, bank: Tensor | None) -> Tensor:
    """The model's input for a batch: with a noise bank two augmented copies, and without it the clips."""
    if bank is None:
        return model.windows(ops.cast(batch["audio"], "float32"), batch["samples"])
    return model.augmented_windows(augmentation.waveforms(batch, bank), batch)


def losses(heads: list[Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """The whole objective, and the output's CTC loss alone, both in nats a character."""
    rows = heads[0].shape[0]
    copies = rows // batch["labels"].shape[0]
    # All heads go through CTC as one batch, as its cost is in the number of sequential steps.
    each = ops.ctc_loss(
        ops.tile(batch["labels"], [copies * len(heads), 1]),
        ops.concatenate(heads, axis=0),
        ops.tile(batch["characters"], [copies * len(heads)]),
        ops.tile(batch["steps"], [len(heads)]),
        mask_index=BLANK,
    )
    each = ops.where(each < _IMPOSSIBLE, each, 0.0)
    characters = copies * ops.cast(ops.sum(batch["characters"]), "float32")
    output = ops.sum(each[:rows])
    total = output + _MIDDLE_WEIGHT * ops.sum(each[rows:])
    if copies > 1:
        total = total + batch["consistency"] * _disagreement(heads[0], batch["steps"])
    return total / characters, output / characters
