"""Low-rank updates to a frozen network, stored apart from it."""

from collections.abc import Sequence

from torch import nn

Layer = tuple[str, int, int]  # a linear layer's name, input width and output width


class LowRankUpdates(nn.ModuleList):
    """A pair of matrices for each of the `layers`. Untrained, they change nothing."""

    def __init__(self, layers: Sequence[Layer], rank: int) -> None:
        super().__init__()
        self.names, self.rank = [name for name, _, _ in layers], rank
        for _, inputs, outputs in layers:
            up = nn.Linear(rank, outputs, bias=False)
            nn.init.zeros_(up.weight)
            self.append(nn.Sequential(nn.Linear(inputs, rank, bias=False), up))
