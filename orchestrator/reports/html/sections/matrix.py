"""Case × arm, with the leader highlighted."""

from orchestrator.reports.html.parts import Caption, Part, Section, table
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.matrix_table import matrix_grid, matrix_remarks
from orchestrator.reports.sheet import Heading

PLACE = 50
_MOST_ARMS = 24


def section(subject: Subject) -> Section | None:
    if subject.matrix is not None:
        matrices = {"": subject.matrix}
    else:
        matrices = {
            subject.metric_title(metric): matrix
            for metric, matrix in subject.matrices.items()
            if 1 < len(matrix.arms) <= _MOST_ARMS and sum(len(r.tests) for r in matrix.rows) > 1
        }
    parts: list[Part] = []
    for title, matrix in matrices.items():
        remarks = [Caption(own.text) for own in matrix_remarks(matrix, names_leaders=False)]
        parts += [Heading(title), table(matrix_grid(matrix, names_leaders=False)), *remarks]
    caption = Caption("The best value is highlighted. Values that are tied for best are outlined.")
    return Section("matrix", "Matrix", [caption, *parts]) if parts else None
