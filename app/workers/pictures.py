"""The work behind the Graph view's downloads and the pictures of findings. It runs in a worker."""

from functools import partial

from app.workers import analyses
from app.workers.messages import CheckRef
from app.workers.orderings import orders_of
from app.workers.questions import Download
from app.workers.workspace import Workspace
from runtime.diagram.findings import finding_scene
from runtime.diagram.scene import Scene, Theme
from runtime.diagram.views import (
    MEDIA_TYPES,
    GraphOptions,
    Picture,
    PictureFormat,
    graph_text,
    scene_text,
    task_picture,
)
from runtime.sink.sink import Sink


def graph_file(sink: Sink, kind: PictureFormat, options: GraphOptions) -> Download:
    text = graph_text(sink, kind, options)
    return Download(f"graph_{sink.graph_id}.{kind}", MEDIA_TYPES[kind], text.encode())


def finding_picture(workspace: Workspace, ref: CheckRef, index: int, theme: Theme) -> Picture:
    return task_picture(_finding_scene(workspace, ref, index, theme))


def finding_file(
    workspace: Workspace, ref: CheckRef, index: int, kind: PictureFormat, theme: Theme
) -> Download:
    text = scene_text(_finding_scene(workspace, ref, index, theme), kind)
    return Download(f"finding_{index}.{kind}", MEDIA_TYPES[kind], text.encode())


def _finding_scene(workspace: Workspace, ref: CheckRef, index: int, theme: Theme) -> Scene:
    finding, orders = analyses.finding(workspace, ref, index), partial(orders_of, workspace, ref)
    return finding_scene(workspace.sink(ref.sink), finding, orders, theme)
