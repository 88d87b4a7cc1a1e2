"""Running one ONNX file on one core. Several threads may run it at once."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lfan.inference.export_format import PROBE, PROBE_SIDE
from lfan.runtime.errors import LfanError


class Graph:
    """An ONNX file as a function of named arrays. It ignores those that it has no use for."""

    def __init__(self, file: Path, is_search: bool = False, is_int8: bool = False) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if is_search:  # it was optimised when it was exported
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.disable_prepacking", "1")  # a copy for every step
        if is_int8 and _overflows(file.with_name(PROBE)):
            options.add_session_config_entry("session.x64quantprecision", "1")  # exact, at half the speed
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower kind
            raise LfanError(
                f"Cannot load {file} ({str(error)[:200]}). Copy the folder again, and install its "
                "requirements.txt."
            ) from error

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._session.run(
            None, {each.name: inputs[each.name] for each in self._session.get_inputs()}
        )
        return dict(zip([each.name for each in self._session.get_outputs()], outputs, strict=True))


def _overflows(probe: Path) -> bool:
    """Without VNNI, x86 sums pairs of eight-bit products in 16 bits."""
    made = Graph(probe)({"given": np.ones((PROBE_SIDE, PROBE_SIDE), np.float32)})["made"]
    return not np.allclose(made, PROBE_SIDE, rtol=0.01)
