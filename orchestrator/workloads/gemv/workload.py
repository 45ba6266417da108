"""The parts of the int4 GEMV workload, under the names that backends use."""

from orchestrator.workloads.gemv import dense, layouts, ort
from orchestrator.workloads.gemv.problem import GemvCase, make_problem
from orchestrator.workloads.interface import Workload

WORKLOAD = Workload(
    case_type=GemvCase,
    make_problem=make_problem,
    layouts={"rows": layouts.rows, "tiles": layouts.tiles},
    implementations={"numpy_dense": dense.prepare, "ort": ort.prepare},
)
