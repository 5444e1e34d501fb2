"""The dashboard's pages. Each is a frame that its modules fill from the REST API."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.templating import Jinja2Templates

from app.resources import TEMPLATES
from app.storage.records import SinkRecord
from app.web.api import PREFIX
from app.web.api.parameters import MOST_COLUMNS
from app.web.api.uploads import MOST_FILES
from app.web.dependencies import CurrentRun, CurrentService, CurrentSink
from runtime.compare.diff import DEFAULT_ATOL, DEFAULT_RTOL
from runtime.compare.table import PRECISIONS
from runtime.compiler.pipeline import DEFAULT_STREAMS, MAX_SINK_SIZE, MAX_STREAMS
from runtime.dumps.run_dumps import RUN_DUMPS, RunDump
from runtime.dumps.sink_dumps import SINK_DUMPS, SinkDump
from runtime.graph.groups import MAX_RANKS
from runtime.limits import max_steps
from runtime.run.capabilities import CAPABILITIES
from runtime.run.look_ahead import MOST_STEPS
from runtime.views.sink_views import SinkSummary

router = APIRouter()

_templates = Jinja2Templates(directory=TEMPLATES)
_templates.env.trim_blocks = True
_templates.env.lstrip_blocks = True
_templates.env.globals["capabilities"] = CAPABILITIES

_LIMITS = {
    "default_streams": DEFAULT_STREAMS,
    "max_streams": MAX_STREAMS,
    "max_ranks": MAX_RANKS,
    "max_sink_size": MAX_SINK_SIZE,
    "look_ahead_steps": MOST_STEPS,
    "files": MOST_FILES,
    "columns": MOST_COLUMNS,
}


@dataclass(frozen=True, slots=True)
class Download:
    title: str
    file_name: str
    # Below the API's prefix.
    path: str


@router.get("/")
def home_page(request: Request) -> Response:
    return _render(request, "home")


@router.get("/sinks/{sink_id}")
def sink_page(request: Request, sink: CurrentSink) -> Response:
    return _render(request, "sink", sink=sink, links=_sink_downloads(sink))


@router.get("/runs/{run_id}")
def run_page(request: Request, service: CurrentService, run: CurrentRun) -> Response:
    sink = service.sink(run.sink_id)
    dumps = _downloads(RUN_DUMPS, f"/runs/{run.id}", sink)
    profile = msgspec.json.encode(sink.options.profile).decode() if sink.options.profile else ""
    return _render(
        request,
        "run",
        sink=sink,
        run=run,
        links=_sink_downloads(sink),
        legend=_legend(sink.summary),
        dumps=dumps,
        profile=profile,
    )


@router.get("/runs/{run_id}/compare")
def compare_page(request: Request, service: CurrentService, run: CurrentRun) -> Response:
    sink = service.sink(run.sink_id)
    return _render(request, "compare", sink=sink, run=run, precisions=PRECISIONS)


@router.get("/diff")
def diff_page(request: Request) -> Response:
    return _render(request, "diff", rtol=DEFAULT_RTOL, atol=DEFAULT_ATOL)


def error_page(request: Request, status: int, title: str, detail: str) -> Response:
    return _render(request, "error", status=status, title=title, detail=detail)


def _legend(summary: SinkSummary) -> list[str]:
    """The kinds of task that the sink has, of those whose icon needs explaining."""

    def has(*prefixes: str) -> bool:
        return any(op.startswith(prefixes) for op in summary.ops)

    present = {
        "call": summary.groups,
        "record": summary.events,
        "wait": summary.events,
        "clear": has("EventReset"),
        "label": summary.labels,
        "jump": summary.labels,
        "activate": has("StreamActive", "StreamSwitch"),
        "queue": has("TensorsQueue"),
        "clean": has("AtomicAddrClean"),
        "atomic": has("AtomicAddrClean"),
        "host": summary.dynamic_tasks,
    }
    return [kind for kind, is_present in present.items() if is_present]


def _sink_downloads(sink: SinkRecord) -> list[Download]:
    owner = f"/sinks/{sink.id}"
    archive = Download("The sink", sink.archive_name, f"{owner}/dumps/sink")
    return [*_downloads(SINK_DUMPS, owner, sink).values(), archive]


def _downloads(
    dumps: Mapping[str, SinkDump | RunDump], owner: str, sink: SinkRecord
) -> dict[str, Download]:
    graph_id = sink.summary.graph_id
    return {
        kind: Download(dump.title, dump.name_pattern.format(graph_id), f"{owner}/dumps/{kind}")
        for kind, dump in dumps.items()
    }


def _render(request: Request, page: str, *, status: int = 200, **values: object) -> Response:
    # Paths without a host, so that links hold behind a tunnel or a proxy.
    shared = {"path_for": request.app.url_path_for, "api": PREFIX, "page": page, "status": status}
    shared["limits"] = _LIMITS | {
        "page_size": request.app.state.backend.settings.max_page_size,
        "max_steps": max_steps(),
    }
    return _templates.TemplateResponse(request, f"{page}.html", shared | values, status)
