"""Prints a benchmark's figures as they are measured."""

import os
import platform
from collections.abc import Iterable
from typing import Protocol

import click


class Row(Protocol):
    @property
    def is_missed(self) -> bool: ...


def print_table(columns: tuple[str, ...], rows: Iterable[Row]) -> bool:
    """Also tells whether any row has missed its target."""
    click.echo(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    click.echo(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    has_missed = False
    for row in rows:
        click.echo(row)
        has_missed |= row.is_missed
    return has_missed
