"""A user's plan beside the compiler's own and the bounds."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from runtime.arguments import require
from runtime.checker.checker import Checker
from runtime.checker.findings import Verdict
from runtime.sink.sink import Sink
from runtime.views.plan import PlanFigures, plan_figures


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanColumn:
    verdict: Verdict
    streams: int
    events: int
    figures: PlanFigures

    def cells(self) -> dict[str, str]:
        figures = self.figures
        return {
            "verdict": self.verdict,
            "run": figures.status,
            "streams": f"{self.streams:,}",
            "events": f"{self.events:,}",
            "planned bytes": f"{figures.planned_bytes:,}",
            "  bound: live at once": f"{figures.live_bytes:,}",
            "simulated time, us": f"{figures.time_us:,.1f}",
            "  bound: critical path": f"{figures.critical_path_us:,.1f}",
            "  bound: work / streams": f"{figures.work_us / max(1, self.streams):,.1f}",
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanReport:
    """As text, it is a table."""

    yours: PlanColumn
    ours: PlanColumn

    def __str__(self) -> str:
        return plan_table({"yours": self.yours, "ours": self.ours})


def compare_plans(
    yours: Sink, ours: Sink, inputs: Mapping[str, ArrayLike] | None = None
) -> PlanReport:
    """Check two sinks of one graph, and run each with seed 0 to measure it."""
    require("yours", yours, Sink)
    require("ours", ours, Sink)
    return PlanReport(yours=plan_column(yours, inputs), ours=plan_column(ours, inputs))


def plan_column(sink: Sink, inputs: Mapping[str, ArrayLike] | None) -> PlanColumn:
    return PlanColumn(
        verdict=Checker(sink, inputs).plain.verdict,
        streams=sink.counts.streams,
        events=sink.counts.events,
        figures=plan_figures(sink, inputs),
    )


def plan_table(columns: Mapping[str, PlanColumn]) -> str:
    cells = [{"": title} | column.cells() for title, column in columns.items()]
    return "\n".join(f"{row:<24}" + "".join(f" {c[row]:>14}" for c in cells) for row in cells[0])
