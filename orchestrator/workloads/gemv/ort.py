"""onnxruntime's MatMulNBits on the CPU, in exact arithmetic."""

from collections.abc import Callable
from functools import cache

from orchestrator.workloads.gemv.problem import BLOCK, GemvInputs
from orchestrator.workloads.interface import Array, HostKernel, UnsupportedError


def prepare(inputs: GemvInputs, threads: int) -> HostKernel:
    try:
        import onnxruntime

        model = _model(inputs)
    except ModuleNotFoundError as error:
        raise UnsupportedError(
            f"{error.name} is not installed. Install it with: pip install onnxruntime onnx"
        ) from None
    _share_thread_pool(threads)
    options = onnxruntime.SessionOptions()
    options.use_per_session_threads = False

    def load(output: Array) -> Callable[[], object]:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        binding.bind_cpu_input("x", inputs.x)
        binding.bind_output("y", "cpu", 0, output.dtype.type, output.shape, output.ctypes.data)
        return lambda: session.run_with_iobinding(binding)

    version = f"onnxruntime {onnxruntime.__version__}"
    return HostKernel(load, inputs.weight_bytes, inputs.x.nbytes, version)


@cache
def _share_thread_pool(threads: int) -> None:
    """Each copy of the weights is a session, and a pool each would spin against the others."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_global_thread_pool_sizes(threads, 1)


def _model(inputs: GemvInputs) -> bytes:
    from onnx import helper, numpy_helper

    case = inputs.case
    constants = {"weights": inputs.weights, "scales": inputs.scales}
    if inputs.zero_points is not None:
        constants["zero_points"] = inputs.zero_points
    node = helper.make_node(
        "MatMulNBits",
        ["x", *constants],
        ["y"],
        domain="com.microsoft",
        K=case.k,
        N=case.n,
        bits=4,
        block_size=BLOCK,
        accuracy_level=0,
    )
    element = helper.np_dtype_to_tensor_dtype(inputs.x.dtype)
    graph = helper.make_graph(
        [node],
        "gemv",
        [helper.make_tensor_value_info("x", element, [case.m, case.k])],
        [helper.make_tensor_value_info("y", element, [case.m, case.n])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    # Stated, because onnx's defaults can be newer than the installed runtime.
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())
