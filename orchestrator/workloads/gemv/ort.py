"""onnxruntime's MatMulNBits on the CPU."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from orchestrator import Layout, UnsupportedError
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.gemv.reference import BLOCK, GemvCase


def ort_model(
    case: GemvCase,
    x: Array,
    weights: Array,
    scales: Array,
    zero_points: Array | None,
    accuracy_level: int = 0,
) -> Layout:
    """At accuracy level 0 the arithmetic is exact; at 4 the activations are rounded to int8."""
    for package in ("onnxruntime", "onnx"):
        if find_spec(package) is None:
            raise UnsupportedError(
                f"{package} is not installed. Install it with: pip install onnxruntime onnx"
            )
    from onnx import TensorProto, helper

    def placeholder(name: str, array: Array) -> TensorProto:
        """Each session is handed the data, which is quicker than parsing it out of the model."""
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
        return tensor

    constants = _constants(weights, scales, zero_points)
    node = helper.make_node(
        "MatMulNBits",
        ["x", *constants],
        ["y"],
        domain="com.microsoft",
        K=case.k,
        N=case.n,
        bits=4,
        block_size=BLOCK,
        accuracy_level=accuracy_level,
    )
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [node],
        "gemv",
        [helper.make_tensor_value_info("x", element, [case.m, case.k])],
        [helper.make_tensor_value_info("y", element, [case.m, case.n])],
        [placeholder(name, array) for name, array in constants.items()],
    )
    # Stated, because onnx's defaults can be newer than the installed runtime.
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    return Layout({"model": model}, arithmetic="int8" if accuracy_level == 4 else "float32")


def ort_session(
    model: bytes,
    x: Array,
    weights: Array,
    scales: Array,
    zero_points: Array | None,
    output: Array,
    threads: int,
) -> dict[str, Any]:
    import onnxruntime

    _share_thread_pool(threads)
    options = onnxruntime.SessionOptions()
    options.use_per_session_threads = False
    constants = _constants(weights, scales, zero_points)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in constants.values()]
    options.add_external_initializers(list(constants), values)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, output.dtype.type, output.shape, output.ctypes.data)
    return {"session": session, "binding": binding, "kept_alive": values}


def ort_run(session: Any, binding: Any) -> None:
    session.run_with_iobinding(binding)


def _constants(weights: Array, scales: Array, zero_points: Array | None) -> dict[str, Array]:
    constants = {"weights": weights, "scales": scales}
    return constants if zero_points is None else constants | {"zero_points": zero_points}


@cache
def _share_thread_pool(threads: int) -> None:
    """Each copy of the weights is a session, and a pool each would spin against the others."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_global_thread_pool_sizes(threads, 1)
