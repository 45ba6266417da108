"""An operation's tensors and graphs in ggml's own memory, on its CPU backend."""

import ctypes
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

import numpy as np

from orchestrator.runners.kernel.worker.ggml_library import ContextParams, Library
from orchestrator.runners.kernel.worker.ggml_operations import Operation, Tensor
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.workloads.arrays import Array

_MOST_TENSORS = 8
_MOST_NODES = 256
_POOL_PARAMS_BYTES = 4096  # with room to grow: ggml fills them in


class Graphs:
    """An operation on copies of its weights. Their memory, arrays included, goes with this."""

    def __init__(self, ggml: Library, threads: int, operation: Operation) -> None:
        self._ggml, self._operation, self._owned = ggml, operation, ExitStack()
        weakref.finalize(self, self._owned.close)
        self._backend = ggml.backend_cpu_init()
        self._owned.callback(ggml.backend_free, self._backend)
        ggml.backend_cpu_set_n_threads(self._backend, threads)
        ggml.backend_cpu_set_threadpool(self._backend, _pool(ggml, threads))
        self._plain = ggml.backend_cpu_buffer_type()
        self._warm = self._tensors(operation.warm, self._plain)
        self._nodes: list[list[int]] = []
        self._graph = ggml.new_graph_custom(self._context(_MOST_NODES), _MOST_NODES, False)
        self._queued = 0

    def supports(self, buffer_type: int) -> bool:
        """To be asked before weights are repacked, which could otherwise crash."""
        first, *_ = self._apply(self._tensors(self._operation.cold, buffer_type))
        return bool(self._ggml.backend_dev_supports_op(self._ggml.device, first))

    def load(self, copies: int, buffer_type: int | None = None) -> Array:
        """Returns the output, which the copies share, as they do all that is computed."""
        ggml, buffer_type = self._ggml, buffer_type or self._plain
        for name, own in self._operation.warm.items():
            self.warm(name)[...] = own.data
        weights = [self._tensors(self._operation.cold, buffer_type) for _ in range(copies)]
        for name, first in weights[0].items():
            data = np.ascontiguousarray(self._operation.cold[name].data)
            ggml.backend_tensor_set(first, data.ctypes.data, 0, data.nbytes)
            size = ggml.backend_buft_get_alloc_size(buffer_type, first)
            for copy in weights[1:]:  # far quicker than repacking again
                ctypes.memmove(ggml.get_data(copy[name]), ggml.get_data(first), size)
        self._nodes = [*map(self._apply, weights)]
        for alike in zip(*self._nodes, strict=True):
            size = ggml.backend_buft_get_alloc_size(self._plain, alike[0])
            shared = self._own(ggml.backend_buft_alloc_buffer(self._plain, size))
            for node in alike:
                ggml.backend_tensor_alloc(shared, node, ggml.backend_buffer_get_base(shared))
        for nodes in self._nodes:  # newer builds skip a node that has never been through this
            ggml.build_forward_expand(self._graph, nodes[-1])
            ggml.graph_clear(self._graph)
        return self._floats(self._nodes[0][-1], (size // 4,))

    def warm(self, name: str) -> Array:
        return self._floats(self._warm[name], self._operation.warm[name].data.shape)

    def queue(self, copy: int) -> None:
        """Into one graph, as a model's layers are: starting a graph costs several microseconds."""
        if self._queued > _MOST_NODES - _MOST_TENSORS:
            self.compute()
        for node in self._nodes[copy]:
            self._ggml.graph_add_node(self._graph, node)
            self._queued += 1

    def compute(self) -> None:
        if not self._queued:
            return
        status = self._ggml.backend_graph_compute(self._backend, self._graph)
        self._ggml.graph_clear(self._graph)
        self._queued = 0
        if status:
            raise ArmError("runtime_error", f"ggml's computation failed with the status {status}")

    def _apply(self, weights: Mapping[str, int]) -> list[int]:
        return self._operation.apply(self._ggml, self._context(), {**weights, **self._warm})

    def _floats(self, tensor: int, shape: tuple[int, ...]) -> Array:
        start = ctypes.cast(self._ggml.get_data(tensor), ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(start, shape)

    def _context(self, graph_nodes: int = 0) -> int:
        ggml = self._ggml
        size = _MOST_TENSORS * ggml.tensor_overhead()
        size += ggml.graph_overhead_custom(graph_nodes, False)
        context: int = ggml.init(ContextParams(size, None, no_alloc=True))
        self._owned.callback(ggml.free, context)
        return context

    def _tensors(self, wanted: Mapping[str, Tensor], buffer_type: int) -> dict[str, int]:
        ggml, context = self._ggml, self._context()
        tensors = {n: ggml.new_tensor_3d(context, t.type, *t.sizes) for n, t in wanted.items()}
        self._own(ggml.backend_alloc_ctx_tensors_from_buft(context, buffer_type))
        return tensors

    def _own(self, buffer: int | None) -> int:
        if not buffer:
            raise MemoryError("ggml could not allocate its tensors")
        self._owned.callback(self._ggml.backend_buffer_free, buffer)
        return buffer


@cache
def _pool(ggml: Library, threads: int) -> int:
    """With llama.cpp's defaults. Without one, every call would make its own."""
    params = ctypes.create_string_buffer(_POOL_PARAMS_BYTES)
    ggml.threadpool_params_init(params, threads)
    return int(ggml.threadpool_new(params))
