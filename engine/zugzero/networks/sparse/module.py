"""The sparse network in torch: for training on a GPU, and as the compiled code's reference."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from zugzero.networks.module import TrainableModule
from zugzero.networks.network import Net, get_embedding_tables
from zugzero.networks.sparse.factors import ParameterGroup, factorize_network
from zugzero.networks.sparse.inference import LEAK
from zugzero.networks.tensor_file import Tensors


class SparseModule(TrainableModule):
    """Its parameters are those of `factorize_network`."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        # On a CPU `embedding_bag` is faster; a GPU prefers matrix products of fixed shape.
        self.bag_device_types = {"cpu"}
        self._factorized = factorize_network(net)
        self._shapes = {name: tensor.shape for name, tensor in net.tensors.items()}
        self._tables = get_embedding_tables(net.rules, net.architecture)
        # The attribute path of a parameter is its key in a checkpoint's optimizer state.
        for parameters in self._factorized.values():
            for name, _, values in parameters:
                *path, attribute = name.split(".")
                parent: nn.Module = self
                for child_name in path:
                    if not hasattr(parent, child_name):
                        parent.add_module(child_name, nn.Module())
                    parent = parent.get_submodule(child_name)
                parent.register_parameter(attribute, nn.Parameter(torch.tensor(values)))

    def get_parameter_groups(self) -> dict[ParameterGroup, list[Tensor]]:
        groups: dict[ParameterGroup, list[Tensor]] = {group: [] for group in ParameterGroup}
        for parameters in self._factorized.values():
            for name, group, _ in parameters:
                groups[group].append(self.get_parameter(name))
        return groups

    def _sum_factors(self, name: str) -> Tensor:
        """Return the tensor that a network file calls `name`."""
        own, *shared = (self.get_parameter(factor.name) for factor in self._factorized[name])
        return sum(shared, own).reshape(self._shapes[name])

    def _iterate_tables(self) -> Iterator[Tensor]:
        for table, (feature_sets, _) in self._tables.items():
            names = [f"{table}.{feature_set.name}" for feature_set in feature_sets]
            yield torch.cat([self._sum_factors(name) for name in names])

    def _sum_rows(self, rows: Tensor, counts: Tensor, *tables: Tensor) -> list[Tensor]:
        """Return, for each of `tables`, the sum of each sample's first `counts` rows."""
        weights = (torch.arange(rows.shape[1], device=rows.device) < counts[:, None]).float()
        if rows.device.type in self.bag_device_types:
            return [
                functional.embedding_bag(rows, table, mode="sum", per_sample_weights=weights)
                for table in tables
            ]
        multi_hot = weights.new_zeros(len(rows), len(tables[0]))
        multi_hot.scatter_add_(1, rows.long(), weights)
        return [multi_hot @ table for table in tables]

    def _score_moves(self, move_rows: Tensor, table: Tensor, units: Tensor) -> Tensor:
        """Return the dot product of each sample's `units` with the sum of each move's rows."""
        if move_rows.device.type in self.bag_device_types:
            embeddings = functional.embedding_bag(move_rows.flatten(0, 1), table, mode="sum")
            return embeddings.view(*move_rows.shape[:2], -1).bmm(units[:, :, None]).squeeze(2)
        row_scores = (units @ table.T).gather(1, move_rows.flatten(1).long())
        return row_scores.view(move_rows.shape).sum(2)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the value logits [sample, 1 or 3] and the move logits [sample, move].

        `rows` is [sample, feature] and `move_rows` [sample, move, move feature set]. Past a
        sample's count they are padding, which may be any valid row.
        """
        rows, counts, move_rows, _ = inputs
        get_weight = self._sum_factors
        value_table, policy_table, move_table = self._iterate_tables()
        value_sums, policy_sums = self._sum_rows(rows, counts, value_table, policy_table)
        value_units = functional.hardtanh(value_sums + get_weight("value_bias"), 0, 1).square()
        hidden = torch.addmm(get_weight("hidden_bias"), value_units, get_weight("hidden_weight"))
        hidden = functional.leaky_relu(hidden, LEAK)
        value_logits = torch.addmm(get_weight("output_bias"), hidden, get_weight("output_weight"))
        policy_units = functional.hardtanh(policy_sums + get_weight("policy_bias"))
        return value_logits, self._score_moves(move_rows, move_table, policy_units)

    @torch.no_grad()
    def export_tensors(self) -> Tensors:
        return {name: self._sum_factors(name).to("cpu", copy=True).numpy() for name in self._shapes}
