"""`tasksink serve`."""

from pathlib import Path

import click

from app.cli.source import A_PATH


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--data-dir", type=A_PATH, help="Where uploads and runs are kept.")
def serve_command(host: str, port: int, data_dir: Path | None) -> None:
    """Start the dashboard and the REST API."""
    from app.cli.server import serve as start

    start(host, port, data_dir)
