"""Tree ensembles as plain arrays: the learnt ratio's, the errors' forest and an exported model."""

from .ensemble import Nodes, Trees
from .functions import CellFunction
from .scikit import float32_thresholds, sklearn_nodes

__all__ = ["CellFunction", "Nodes", "Trees", "float32_thresholds", "sklearn_nodes"]
