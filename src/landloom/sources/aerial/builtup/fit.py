"""The training loop, for the shipped weights and for a user's own."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from landloom.sources.aerial.builtup.design import CELL, LENIENCE, MASKS
from landloom.sources.aerial.builtup.network import Network
from landloom.sources.aerial.builtup.views import BUILT, LABELLED, ROOF, ROOFS_LABELLED, VALID, LabelledImage

# Side and number of the examples in a step. Many small ones teach fastest; the last steps take
# larger ones, most of whose cells have their whole surroundings, as in a real image.
EARLY_BATCH, LATE_BATCH, LATE_SHARE = (128, 14), (192, 9), 0.3
MATRIX_RATE, VECTOR_RATE, WEIGHT_DECAY, MOMENTUM = 0.008, 0.003, 0.02, 0.93
ROOF_WEIGHT = 0.7


def fit(
    network: Network,
    draw: Callable[[int, np.random.Generator], LabelledImage],
    *,
    steps: int,
    rate: float = 1.0,
    seed: int = 0,
    device: str = "cpu",
) -> Iterator[float]:
    """Train `network` in place, and yield the loss of each step.

    `draw` makes an example of a given side. `rate` scales the learning rates.
    """
    random = np.random.default_rng(seed)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    matrices = [p for p in network.parameters() if p.ndim == 4 and min(p.shape[:2]) > MASKS + 1]
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    velocities = [torch.zeros_like(matrix) for matrix in matrices]
    for step in range(steps):
        size, count = LATE_BATCH if step >= (1 - LATE_SHARE) * steps else EARLY_BATCH
        gray, flags = _batch([draw(size, random) for _ in range(count)])
        gray, flags = gray.to(device), flags.to(device)
        network.train().zero_grad()
        loss = _loss(network(gray.float(), (flags & VALID).float()), flags)
        loss.backward()
        pace = rate * min((step + 1) / 30, 1, (1 - step / steps) / 0.8)
        adam.param_groups[0]["lr"] = VECTOR_RATE * pace
        adam.step()
        _muon_step(matrices, velocities, MATRIX_RATE * pace)
        yield loss.item()


def _batch(examples: Sequence[LabelledImage]) -> tuple[Tensor, Tensor]:
    gray = np.stack([scene.gray for scene in examples])[:, None]
    flags = np.stack([scene.flags for scene in examples])[:, None]
    return torch.from_numpy(gray), torch.from_numpy(flags)


def _loss(logits: Tensor, flags: Tensor) -> Tensor:
    """Cross-entropy of each mask at its own lenience, and of roof cover where it is labelled."""
    sampled = flags[..., ::2, ::2]
    built, labelled, roof, roofs_labelled = (
        functional.avg_pool2d((sampled & flag > 0).float(), CELL // 2)
        for flag in (BUILT, LABELLED, ROOF, ROOFS_LABELLED)
    )
    miss_cost = torch.tensor(LENIENCE, device=logits.device).exp().view(MASKS, 1, 1)
    masks = functional.binary_cross_entropy_with_logits(
        logits[:, :MASKS],
        built.expand(-1, MASKS, -1, -1),
        weight=labelled.floor() / miss_cost.sqrt(),
        pos_weight=miss_cost,
    )
    roofs = functional.binary_cross_entropy_with_logits(
        logits[:, MASKS:], roof, weight=roofs_labelled.floor()
    )
    return masks + ROOF_WEIGHT * roofs


@torch.no_grad()
def _muon_step(matrices: Sequence[Tensor], velocities: Sequence[Tensor], rate: float) -> None:
    """Step along the orthogonalised momentum (Muon; Jordan et al., 2024).

    PyTorch's own Muon takes no convolutions, and works in bfloat16, which most CPUs emulate.
    """
    for matrix, velocity in zip(matrices, velocities, strict=True):
        assert matrix.grad is not None
        velocity.lerp_(matrix.grad, 1 - MOMENTUM)
        step = matrix.grad.lerp(velocity, MOMENTUM).flatten(1)
        step /= step.norm() + 1e-9
        for _ in range(5):
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(step.view(matrix.shape), alpha=rate)
