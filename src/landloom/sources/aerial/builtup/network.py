"""The network in PyTorch, for training only; extraction runs its ONNX export.

It follows "Accurate Detection of Built-Up Areas from High-Resolution Remote Sensing Imagery
Using a Fully Convolutional Network" (PE&RS, October 2019). docs/builtup.md lists the departures.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landloom.sources.aerial.builtup.design import BLOCK, MASKS

CONTRAST_BLOCKS = 7
CONTRAST_FLOOR = 0.03


class Network(nn.Module):
    """LMB-CNN features for each block, then an FCN that turns the map of features into masks."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _convolution(1, 16, 4, stride=2),
            nn.ReLU(inplace=True),
            _convolution(16, 32, 3, stride=2),
            nn.ReLU(inplace=True),
        )
        self.fine = nn.Sequential(MultiBranch(32, 32, 48, stride=2), MultiBranch(48, 32, 48))
        self.blocks = MultiBranch(48, 48, 80, stride=2)
        self.fcn = nn.Sequential(*(MultiBranch(80, 48, 80) for _ in range(3)))
        self.context = _convolution(80, 32, 1)
        self.detail = _convolution(48, 32, 1)
        self.masks = nn.Sequential(
            nn.ReLU(inplace=True),
            _convolution(32, 32, 3),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, MASKS + 1, 1),
        )

    def forward(self, gray: Tensor, valid: Tensor) -> Tensor:
        """Give the logits of the masks, and last that of roof cover, on the grid of cells.

        Both inputs are (batch, 1, rows, columns) at 1 m, with sides that are whole blocks.
        `gray` may be in any unit; `valid` is 1 where there is data, else 0.
        """
        fine = self.fine(self.stem(normalise(gray, valid)))
        context = self.context(self.fcn(self.blocks(fine)))
        logits: Tensor = self.masks(_enlarge(context, 2) + self.detail(fine))
        return logits


class MultiBranch(nn.Module):
    """The paper's module: the element-wise maximum of a full, a separable and a pooled branch."""

    def __init__(self, inputs: int, middle: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.full = nn.Sequential(
            _convolution(inputs, middle, 1),
            nn.ReLU(inplace=True),
            _convolution(middle, outputs, 3, stride),
        )
        self.separable = nn.Sequential(
            nn.Conv2d(inputs, inputs, 3, stride, padding=1, groups=inputs, bias=False),
            _convolution(inputs, outputs, 1),
        )
        self.pooled = nn.Sequential(
            nn.AvgPool2d(stride) if stride > 1 else nn.Identity(),
            _convolution(inputs, outputs, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        """Combine the branches."""
        best: Tensor = self.pooled(features)
        for branch in (self.separable, self.full):
            # Equal to torch.maximum, whose gradient is several times slower on a CPU.
            best = best + torch.relu_(branch(features) - best)
        return best


def normalise(gray: Tensor, valid: Tensor) -> Tensor:
    """Remove the brightness and contrast of each pixel's surroundings; nodata becomes 0.

    No statistic of the whole scene is used, so a forest looks the same with or without a town
    beside it. The floor keeps smooth water and bare fields from being stretched into texture.
    """
    gray = gray * valid
    count = functional.avg_pool2d(valid, BLOCK)
    total = functional.avg_pool2d(gray, BLOCK)
    squares = functional.avg_pool2d(gray * gray, BLOCK)
    # Variance within blocks, so that a shoreline does not flatten the houses beside it.
    spread = torch.relu(squares - total * total / (count + 1e-9))
    weight = _surroundings(count) + 1e-9
    mean = _surroundings(total) / weight
    variance = _surroundings(spread) / weight + (CONTRAST_FLOOR * mean) ** 2
    gain = 0.25 / torch.sqrt(variance + 1e-12)
    return 4 * torch.tanh((gray - _enlarge(mean, BLOCK)) * _enlarge(gain, BLOCK)) * valid


def _surroundings(blocks: Tensor) -> Tensor:
    box = torch.ones(1, 1, CONTRAST_BLOCKS, CONTRAST_BLOCKS, device=blocks.device)
    return functional.conv2d(blocks, box, padding=CONTRAST_BLOCKS // 2)


def _enlarge(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=factor, mode="bilinear")


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
    )
