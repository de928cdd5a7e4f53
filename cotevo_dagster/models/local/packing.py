"""Faster linear layers for generating on a CPU.

torch rearranges a layer's weights on every product, which takes longer than the product itself for the
few rows of a decoding step. oneDNN can do that once, at the same precision.
"""

import torch
from torch import Tensor, nn

# Models read the weights of some other layers directly, which packed weights do not allow.
_PROJECTIONS = {"q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj", "lm_head"}


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach())
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        return outputs


def pack_for_cpu(model: nn.Module) -> None:
    """The model can no longer be trained, moved or saved."""
    if not torch.backends.mkldnn.is_available():
        return
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        linear = model.get_submodule(name)
        if name.rpartition(".")[2] in _PROJECTIONS and isinstance(linear, nn.Linear):
            model.set_submodule(name, _PackedLinear(linear))
