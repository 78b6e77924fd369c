"""Open ONNX Runtime sessions on the CPU or on a GPU."""

import hashlib
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import onnxruntime

from broadsheet.errors import MissingDependencyError

type Session = onnxruntime.InferenceSession
type WeightDtype = type[np.float32] | type[np.int8] | type[np.uint8]

CUDA_PROVIDER = "CUDAExecutionProvider"
PROVIDERS_BY_DEVICE = {
    "cpu": ["CPUExecutionProvider"],
    # Every input has its own shape, and by default cuDNN benchmarks all its algorithms for each new shape.
    "cuda": [(CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"}), "CPUExecutionProvider"],
}
GPU_INSTALL_COMMAND = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'
FATAL_LOG_SEVERITY = 4


def open_session(graph: bytes, threads: int = 1, device: str = "cpu") -> Session:
    """Return a session for the serialized `graph`. `device` is a key of `PROVIDERS_BY_DEVICE`."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Input shapes rarely repeat, so the memory pattern cached for each shape would only accumulate.
    options.enable_mem_pattern = False
    options.log_severity_level = FATAL_LOG_SEVERITY
    return onnxruntime.InferenceSession(graph, options, providers=PROVIDERS_BY_DEVICE[device], enable_fallback=False)


def format_provenance(path: Path, graph: bytes) -> str:
    """Return `name@checksum`, which identifies a model in a page's `settings`."""
    return f"{path.stem}@{hashlib.sha256(graph).hexdigest()[:12]}"


def require_cuda(valid_graph: bytes) -> None:
    """Raise MissingDependencyError unless `valid_graph` opens on the GPU.

    ONNX Runtime would otherwise fall back to the CPU silently.
    """
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise MissingDependencyError(
            f"--device cuda needs ONNX Runtime's GPU build. Install it with: {GPU_INSTALL_COMMAND}"
        )
    onnxruntime.set_default_logger_severity(FATAL_LOG_SEVERITY)
    preload_output = StringIO()
    with redirect_stdout(preload_output):
        onnxruntime.preload_dlls()
    try:
        if CUDA_PROVIDER not in open_session(valid_graph, device="cuda").get_providers():
            raise RuntimeError(preload_output.getvalue().partition("\n")[0] or "CUDA did not start")
    except Exception as error:  # ONNX Runtime's errors share no base class
        advice = f"It needs an NVIDIA GPU that `nvidia-smi` lists, and: {GPU_INSTALL_COMMAND}"
        raise MissingDependencyError(f"--device cuda cannot run here. {advice}\nONNX Runtime says: {error}") from error
