"""A user's torch module behind the interface that the learner and the torch backend call."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from zugzero.networks.model import ModelFactory, ModelSpec, report_model_errors
from zugzero.networks.module import BatchedModule, global_rng_lock, is_large_matrix
from zugzero.networks.network import is_in_range
from zugzero.networks.observations import PIXEL_SCALE
from zugzero_games import InputError

SIGNATURE = "signature"  # the tensor that identifies the function which a model computes
SIGNATURE_LENGTH = 32
_TRIAL_BATCH_SIZES = (5, 1)


@contextmanager
def seed_global_rng(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, from which layers draw their weights, and restore it on exit."""
    with global_rng_lock, torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


def check_outputs(outputs: object, sample_count: int, action_count: int) -> None:
    """Raise InputError, with the expected and actual shapes, unless `outputs` are valid."""
    expected = (
        f"for a batch of {sample_count}, forward must return policy logits"
        f" {[sample_count, action_count]} and value logits {[sample_count, 1]}"
        f" or {[sample_count, 3]}"
    )
    match outputs:
        case [Tensor() as policy, Tensor() as value]:
            is_value_valid = value.shape in [(sample_count, 1), (sample_count, 3)]
            if policy.shape != (sample_count, action_count) or not is_value_valid:
                raise InputError(f"{expected}, got {list(policy.shape)} and {list(value.shape)}")
            if not (policy.is_floating_point() and value.is_floating_point()):
                raise InputError(f"{expected} as floats, got {policy.dtype} and {value.dtype}")
        case [*items]:
            raise InputError(f"{expected}, got ({', '.join(type(x).__name__ for x in items)})")
        case _:
            raise InputError(f"{expected}, got one {type(outputs).__name__}")


class CustomModule(BatchedModule):
    """The user's tensors have the prefix `model.`. Invalid models raise InputError."""

    is_capturable = False

    def __init__(self, factory: ModelFactory, spec: ModelSpec, seed: int = 0) -> None:
        super().__init__()
        self._spec, self._memory_format = spec, torch.contiguous_format
        with seed_global_rng(seed), report_model_errors(factory):
            model: object = factory(spec)
            if not isinstance(model, nn.Module):
                raise InputError(
                    f"create_model must return a torch.nn.Module, got {type(model).__name__}"
                )
            self.model = model.to("cpu", torch.float32).eval()
            for sample_count in _TRIAL_BATCH_SIZES:  # this also materializes lazy layers
                with torch.no_grad():
                    self.run_trial(sample_count)
            self._try_channels_last()
        self.register_buffer(SIGNATURE, torch.zeros(SIGNATURE_LENGTH))
        # A buffer such as an attention mask of -inf is a constant, which `factory` recreates.
        self._constant_names = {
            name
            for name, buffer in self.named_buffers(remove_duplicate=False)
            if not is_in_range(name, buffer.numpy(force=True))
        }
        self.train()

    def _set_memory_format(self, memory_format: torch.memory_format) -> None:
        self._memory_format = memory_format
        for layer in self.model.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=memory_format)

    @torch.no_grad()
    def _try_channels_last(self) -> None:
        """Use the layout in which convolutions are faster, unless a `view` in the model fails."""
        saved_buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        self._set_memory_format(torch.channels_last)
        try:
            for is_training in False, True:
                self.model.train(is_training)
                self.run_trial(_TRIAL_BATCH_SIZES[0])
        except RuntimeError, InputError:
            self._set_memory_format(torch.contiguous_format)
        finally:
            for buffer, saved in saved_buffers:  # training mode updates running statistics
                buffer.copy_(saved)

    def run_trial(self, sample_count: int) -> list[Tensor]:
        """Return the model's outputs on zeros. Raise InputError if they have the wrong shapes."""
        planes = torch.zeros(sample_count, *self._spec.observation_shape)
        outputs = self.model(planes.contiguous(memory_format=self._memory_format))
        check_outputs(outputs, sample_count, self._spec.action_count)
        return list(outputs)

    def compute_logits(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        planes = observations.permute(0, 3, 1, 2).contiguous(memory_format=self._memory_format)
        policy_logits, value_logits = self.model(planes * PIXEL_SCALE)
        return value_logits, policy_logits

    def run_initial_inference(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        value_logits, policy_logits = self.compute_logits(observations)
        value_logits = value_logits.float()
        value = value_logits.tanh() if value_logits.shape[1] == 1 else value_logits.softmax(1)
        return value, policy_logits

    def get_stored_tensors(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if isinstance(tensor, Tensor) and name not in self._constant_names
        }

    def get_hidden_matrices(self) -> list[Tensor]:
        """Return the large weights of linear, convolution and attention layers, except the last."""
        weights: dict[Tensor, None] = {}  # an ordered set, since layers may share a weight
        for layer in self.model.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.MultiheadAttention):
                for weight in layer.parameters(recurse=False):
                    is_hidden = is_large_matrix(weight) and len(weight) != self._spec.action_count
                    if weight.requires_grad and is_hidden:
                        weights[weight] = None
        return list(weights)
