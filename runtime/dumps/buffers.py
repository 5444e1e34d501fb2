"""The buffers of a plan as minimalloc's CSV."""

from pathlib import Path

from runtime.arguments import require, require_path
from runtime.compiler.back.kernel_graph import KernelGraph
from runtime.compiler.back.user_plan import buffer_views
from runtime.readers.plan_csv import id_of


def write_buffers(plan: KernelGraph, path: str | Path) -> None:
    """Write `id,lower,upper,size` for each buffer of what `plan_graph` gave."""
    require("plan", plan, KernelGraph, "the result of plan_graph")
    require_path("path", path)
    rows = (f"{id_of(b.name)},{b.lower},{b.upper},{b.size}\n" for b in buffer_views(plan))
    Path(path).write_bytes("".join(("id,lower,upper,size\n", *rows)).encode())
