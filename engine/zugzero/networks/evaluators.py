"""The forms in which a search takes a net."""

from zugzero.networks.dense.evaluator import DenseEvaluator
from zugzero.networks.sparse.inference import SparseEvaluator

type InferenceNetwork = SparseEvaluator | DenseEvaluator  # inline or batched
