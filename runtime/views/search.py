"""Finds tasks and tensors by name, or from a device's error log."""

from itertools import islice

from runtime.logs.parser import parse_text
from runtime.sink.sink import Sink
from runtime.views.describe import task_page
from runtime.views.explanation import MOST_TASKS, Matches, explain, found_tasks

_MOST_TENSORS = 10


def search(sink: Sink, text: str) -> Matches:
    log = parse_text(text)
    if not (log.waits or log.launch or log.failures):
        found = _by_words(sink, text)
        if found.tasks or found.tensors:
            return found
    explained = explain(log, sink, as_search=True)
    return explained if log.has_errors or explained.tasks else found


def _by_words(sink: Sink, text: str) -> Matches:
    words = text.casefold().split()
    page = task_page(sink, offset=0, limit=MOST_TASKS, query=text)
    names = (name for name in sink.tensors if all(word in name.casefold() for word in words))
    tensors = list(islice(sorted(names, key=len), _MOST_TENSORS))
    tasks = found_tasks(page.items, "words")
    return Matches(basis="words", tasks=tasks, total=page.total, tensors=tensors)
