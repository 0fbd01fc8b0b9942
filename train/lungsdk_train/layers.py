"""Building blocks that the networks share."""

from torch import nn


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dimensions: int = 2) -> nn.Sequential:
    """Convolution, batch norm and a bounded activation, which keeps INT8's steps fine."""
    convolution, norm = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[dimensions]
    return nn.Sequential(
        convolution(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        norm(outputs),
        nn.ReLU6(inplace=True),
    )
