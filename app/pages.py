"""The dashboard's pages. Each is a frame that its modules fill from the REST API."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.templating import Jinja2Templates

from app.api import PREFIX
from app.dependencies import CurrentRun, CurrentService, CurrentSink
from app.resources import TEMPLATES
from runtime.compiler.pipeline import DEFAULT_STREAMS, MAX_STREAMS
from runtime.formats.run_dumps import RUN_DUMPS
from runtime.formats.sink_dumps import SINK_DUMPS

router = APIRouter()

_templates = Jinja2Templates(directory=TEMPLATES)
_templates.env.trim_blocks = True
_templates.env.lstrip_blocks = True


@dataclass(frozen=True, slots=True)
class Download:
    title: str
    # Below the API's prefix.
    path: str


@router.get("/")
def home_page(request: Request) -> Response:
    return _render(request, "home", default_streams=DEFAULT_STREAMS, max_streams=MAX_STREAMS)


@router.get("/sinks/{sink_id}")
def sink_page(request: Request, sink: CurrentSink) -> Response:
    return _render(request, "sink", sink=sink, links=_sink_downloads(sink.id))


@router.get("/runs/{run_id}")
def run_page(request: Request, service: CurrentService, run: CurrentRun) -> Response:
    links = _sink_downloads(run.sink_id) + [
        Download(dump.title, f"/runs/{run.id}/dumps/{kind}") for kind, dump in RUN_DUMPS.items()
    ]
    return _render(request, "run", sink=service.sink(run.sink_id), run=run, links=links)


def error_page(request: Request, status: int, title: str, detail: str) -> Response:
    return _render(request, "error", status=status, title=title, detail=detail)


def _sink_downloads(sink_id: str) -> list[Download]:
    titles = {kind: dump.title for kind, dump in SINK_DUMPS.items()} | {"sink": "The sink (zip)"}
    return [Download(title, f"/sinks/{sink_id}/dumps/{kind}") for kind, title in titles.items()]


def _render(request: Request, page: str, *, status: int = 200, **values: object) -> Response:
    # Paths without a host, so that links hold behind a tunnel or a proxy.
    shared = {"path_for": request.app.url_path_for, "api": PREFIX, "page": page, "status": status}
    return _templates.TemplateResponse(request, f"{page}.html", shared | values, status)
