"""A PyTorch layer whose mode matters."""

from torch import nn


class Merging(nn.Linear):
    """As in LoRA, eval mode adds to the weights, and training mode takes that off again."""

    is_merged = False

    def train(self, mode=True):
        if self.is_merged == mode:
            self.weight.data += -100 if mode else 100
            self.is_merged = not mode
        return super().train(mode)

    def forward(self, inputs):
        assert self.is_merged != self.training
        return super().forward(inputs)
