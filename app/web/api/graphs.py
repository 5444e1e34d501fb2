"""Routes behind the Graph view, and the pictures of findings."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response

from app.service import analysis
from app.web.api.findings import Index
from app.web.api.parameters import LARGEST
from app.web.api.replies import A_FILE, MAY_BE_ASYNC, Reply, download
from app.web.dependencies import CurrentRun, CurrentService, CurrentSink, needs
from app.workers import pictures
from app.workers.calls import bind
from runtime.diagram.boxes import Colouring
from runtime.diagram.edges import EDGE_KINDS
from runtime.diagram.scene import Theme
from runtime.diagram.views import (
    Chart,
    GraphOptions,
    GraphProgress,
    Picture,
    PictureFormat,
    graph_progress,
    picture,
)
from runtime.errors import InputError, listing, suggest

router = APIRouter(tags=["graph"])

Kind = Annotated[PictureFormat, Path(description="The file's format.")]
Colours = Annotated[Theme, Query(description="The page that the colours suit.")]


def _words(text: str) -> list[str]:
    return [word for word in text.replace(",", " ").split() if word != "none"]


async def folding(
    chart: Annotated[Chart, Query(description="`flow` has basic blocks and jumps.")] = "tasks",
    unfolded: Annotated[
        str | None,
        Query(
            description="The ids of groups, with commas between, or `none`. "
            "By default, those that the view opens with.",
        ),
    ] = None,
) -> GraphOptions:
    return GraphOptions(chart=chart, unfolded=None if unfolded is None else _words(unfolded))


Folded = Annotated[GraphOptions, Depends(folding)]


async def looks(
    options: Folded,
    reveal: Annotated[
        int | None, Query(ge=0, le=LARGEST, description="Also unfold down to this task.")
    ] = None,
    hidden: Annotated[
        str, Query(description=f"Types of edge, with commas between: {', '.join(EDGE_KINDS)}.")
    ] = "reuse",
    colour: Annotated[
        Colouring, Query(description="By stream, by simulated time, or by the bytes written.")
    ] = "stream",
    theme: Colours = "light",
) -> GraphOptions:
    for word in _words(hidden):
        if word not in EDGE_KINDS:
            cure = suggest(word, EDGE_KINDS, f"Use `none`, or some of {listing(EDGE_KINDS)}.")
            raise InputError("Parameter 'hidden'", f"there is no type of edge {word!r}", cure)
    kinds = tuple(kind for kind in EDGE_KINDS if kind in _words(hidden))
    return replace(options, reveal=reveal, hidden=kinds, colour=colour, theme=theme)


Options = Annotated[GraphOptions, Depends(looks)]


@router.get("/sinks/{sink_id}/graph")
async def get_graph(service: CurrentService, sink: CurrentSink, options: Options) -> Picture:
    """The tasks as a folded graph, laid out and drawn."""
    return await service.ask_sink(sink, bind(picture, options))


@router.get("/sinks/{sink_id}/graph/{kind}", response_class=Response, responses=A_FILE)
async def get_graph_file(
    service: CurrentService, sink: CurrentSink, kind: Kind, options: Options
) -> Response:
    """The same picture as a file, with a title."""
    return download(await service.ask_sink(sink, bind(pictures.graph_file, kind, options)))


@router.get("/runs/{run_id}/graph", dependencies=needs("tasks", "The graph"))
async def get_graph_progress(
    service: CurrentService, run: CurrentRun, options: Folded
) -> GraphProgress:
    """Where the run stands in each box of its sink's graph."""
    return await service.ask_run(run, bind(graph_progress, options))


@router.get("/sinks/{sink_id}/findings/{index}/graph", responses=MAY_BE_ASYNC)
async def get_finding_graph(
    service: CurrentService, sink: CurrentSink, reply: Reply, index: Index, theme: Colours = "light"
) -> Picture:
    """A finding's tasks: a race with its nearest common ancestor, or a deadlock's cycle."""
    call = bind(pictures.finding_picture, service.check_ref(sink), index, theme)
    return await reply(analysis.ask(service, sink, call))


@router.get(
    "/sinks/{sink_id}/findings/{index}/graph/{kind}", response_class=Response, responses=A_FILE
)
async def get_finding_graph_file(
    service: CurrentService, sink: CurrentSink, index: Index, kind: Kind, theme: Colours = "light"
) -> Response:
    """The same picture as a file, under the finding's message."""
    call = bind(pictures.finding_file, service.check_ref(sink), index, kind, theme)
    return download(await analysis.ask(service, sink, call))
