"""Muon (Jordan et al.): Nesterov momentum whose update is orthogonalized.

A rare feature then changes a layer as much as a common one. `torch.optim.Muon` rejects convolution
kernels, and always computes in bfloat16, which is very slow on a CPU without hardware for it.
"""

from collections import defaultdict

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ_COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)
_UPDATE_RMS = 0.4  # in units of the learning rate; AdamW's is about 0.2
_EPSILON = 1e-7
_MIN_GRAM_ASPECT = 3  # columns per row


def _iterate_newton_schulz(matrices: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices.bmm(matrices.mT)
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


def _iterate_on_gram_matrices(matrices: Tensor) -> Tensor:
    """Return `_iterate_newton_schulz(matrices)` with only two products that are not square.

    This squares the condition number, and diverges in any precision below float32.
    """
    (a, b, c), gram = _NEWTON_SCHULZ_COEFFICIENTS, matrices.bmm(matrices.mT)
    diagonal = torch.eye(gram.shape[1], dtype=gram.dtype) * a
    product = factor = diagonal.add(gram, alpha=b).baddbmm_(gram, gram, alpha=c)
    for _ in range(_NEWTON_SCHULZ_STEPS - 1):
        gram = factor.bmm(gram).bmm(factor.mT)
        factor = diagonal.add(gram, alpha=b).baddbmm_(gram, gram, alpha=c)
        product = factor.bmm(product)
    return product.bmm(matrices)


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `matrices` [index, row, column] with singular values of about 0.7 to 1.2."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x: Tensor = ((matrices.mT if is_tall else matrices) / (norms + _EPSILON)).to(dtype)
    # A GPU may compute float32 products in TF32.
    uses_gram = x.is_cpu and dtype == torch.float32 and x.shape[2] >= _MIN_GRAM_ASPECT * x.shape[1]
    x = _iterate_on_gram_matrices(x) if uses_gram else _iterate_newton_schulz(x)
    return x.mT if is_tall else x


class Muon(torch.optim.Optimizer):
    """A parameter is a matrix of its first axis by all others. Weight decay is decoupled."""

    def __init__(
        self, parameters: list[Tensor], lr: Tensor, weight_decay: float, dtype: torch.dtype
    ) -> None:
        """`dtype` is the precision of the orthogonalization."""
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self._dtype = dtype
        for parameter in parameters:
            self.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def _update_momentum(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        """Return the Nesterov direction."""
        momentum: Tensor = self.state[parameter]["momentum_buffer"]
        return gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the parameters that have a gradient. Those of equal shape are batched."""
        for group in self.param_groups:
            parameters_by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameters_by_shape[parameter.shape].append(parameter)
            for shape, parameters in parameters_by_shape.items():
                directions = [self._update_momentum(tensor, tensor.grad) for tensor in parameters]
                updates = orthogonalize(torch.stack(directions).flatten(2), self._dtype)
                scale = _UPDATE_RMS * max(updates.shape[1:]) ** 0.5
                for parameter, update in zip(parameters, updates.reshape(-1, *shape), strict=True):
                    parameter.addcmul_(parameter, group["lr"], value=-group["weight_decay"])
                    parameter.addcmul_(update, group["lr"], value=-scale)
