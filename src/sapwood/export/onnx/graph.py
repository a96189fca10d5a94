"""Write an ONNX graph as nested calls."""

from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("export_onnx needs the onnx package. Install it with: pip install 'sapwood[onnx]'") from error

MAX_BYTES = 2**31 - 2**26  # a protocol buffer holds 2 GB, and the operators need some of it
_ML = "ai.onnx.ml"


class Graph:
    """A tensor is known by its name. Any other argument of an operator becomes a constant."""

    def __init__(self, prefix: str, outer: Graph | None = None) -> None:
        self._names: Any = outer._names if outer else (f"{prefix}{number}" for number in count())
        self._root: Graph = outer or self
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.n_bytes = 0

    def inner(self) -> Graph:
        """The body of a loop, which may use this graph's tensors."""
        return Graph("", self)

    def names(self, how_many: int) -> list[str]:
        return list(islice(self._names, how_many))

    def tensor(self, array: NDArray[Any], name: str | None = None) -> Any:
        self._root.n_bytes += array.nbytes
        if self._root.n_bytes > MAX_BYTES:
            raise ValueError("An ONNX model holds at most 2 GB, and this one needs more. Fit fewer or smaller trees.")
        return numpy_helper.from_array(array, name)

    def constant(self, value: Any) -> str:
        name = next(self._names)
        self._root.constants.append(self.tensor(np.asarray(value), name))
        return name

    def several(self, operator: str, outputs: list[str], *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        domain = _ML if operator in ("LabelEncoder", "TreeEnsemble") else None
        given = {key: self.tensor(each) if isinstance(each, np.ndarray) else each for key, each in attributes.items()}
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **given))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(operator, self.names(1), *inputs, **attributes)[0]

    def cast(self, tensor: str, dtype: Any) -> str:
        return self("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def position(self, tensor: str, keys: NDArray[Any]) -> str:
        """Where each item is among the keys, or −1."""
        indices = np.arange(len(keys))
        return self("LabelEncoder", tensor, keys_tensor=keys, values_tensor=indices, default_tensor=np.array([-1]))

    def finish(self, title: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_graph(self.nodes, title, inputs, outputs, self.constants)

    def model(self, title: str, inputs: list[Any], outputs: list[Any], notes: str) -> Any:
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
        graph = self.finish(title, inputs, outputs)
        return helper.make_model(
            graph, opset_imports=versions, ir_version=10, producer_name="sapwood", doc_string=notes
        )


def declare(name: str, dtype: Any, shape: list[Any]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
