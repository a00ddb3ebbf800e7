"""A progress bar with the time left, on standard error."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")

LOG_PERIOD_S = 30.0


def track(
    items: Iterable[Item],
    what: str,
    total: int | None,
    done: int = 0,
    note: Callable[[], str] = str,
) -> Iterator[Item]:
    """Yields the items while showing a bar. Outside a terminal, it prints a line now and then."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.fields[note]}", markup=False),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(what, total=total, completed=done, note="")
        started_at = logged_at = time.monotonic()
        for count, item in enumerate(items, 1):
            yield item
            bar.update(task, advance=1, note=note())
            if not console.is_terminal and (now := time.monotonic()) - logged_at > LOG_PERIOD_S:
                logged_at, line = now, f"{what}: {done + count}"
                if total:
                    left_s = (now - started_at) / count * max(0, total - done - count)
                    line += f"/{total}, {timedelta(seconds=round(left_s))} left"
                console.out(line, note(), highlight=False)
