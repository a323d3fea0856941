"""A trained network as one ONNX file, and back again to train it further."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper

from landloom.io.output import atomic
from landloom.sources.aerial.builtup.design import BLOCK, FORMAT_KEY, FORMAT_VERSION
from landloom.sources.aerial.builtup.network import Network


def save_network(network: Network, path: Path) -> None:
    """Export the network with its weights under their own names; ONNX Runtime folds them as it loads."""
    sample = torch.ones(1, 1, 4 * BLOCK, 4 * BLOCK)
    stream = io.BytesIO()
    with warnings.catch_warnings():
        # PyTorch's newer exporter needs a further package, and renames the weights.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.cpu().eval(),
            (sample, sample.clone()),
            stream,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            do_constant_folding=False,
            input_names=["gray", "valid"],
            output_names=["logits"],
            dynamic_axes={
                "gray": {2: "rows", 3: "columns"},
                "valid": {2: "rows", 3: "columns"},
                "logits": {2: "cell_rows", 3: "cell_columns"},
            },
        )
    model = onnx.load_from_string(stream.getvalue())
    onnx.helper.set_model_props(model, {FORMAT_KEY: FORMAT_VERSION})
    with atomic(path) as draft:
        draft.write_bytes(model.SerializeToString())


def load_network(path: Path) -> Network:
    """Rebuild the PyTorch network from a file that `save_network` wrote."""
    graph = onnx.load_from_string(path.read_bytes()).graph
    stored = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    # The exporter keeps one copy of equal weights, and makes the others aliases of it.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    network = Network()
    network.load_state_dict(
        {name: stored[name] if own.ndim else own for name, own in network.state_dict().items()}
    )
    return network
