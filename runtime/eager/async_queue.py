"""A FIFO of tasks, and the worker thread that runs them."""

from abc import ABC, abstractmethod
from queue import Queue
from threading import Thread

CAPACITY = 1024


class AsyncTask(ABC):
    # Its own exception, or that of the earlier task whose failure dropped it.
    exception: Exception | None = None

    @abstractmethod
    def run(self) -> None: ...

    def set_exception(self, exception: Exception) -> None:
        self.exception = exception


class AsyncQueue:
    """After a failure every task is dropped, until `wait` has raised it.

    MindSpore's queue drops only those already queued, so there the outcome depends on timing.
    """

    def __init__(self) -> None:
        self._tasks: Queue[AsyncTask | None] = Queue(CAPACITY)
        self._worker: Thread | None = None
        self._exception: Exception | None = None

    def push(self, task: AsyncTask) -> None:
        """Blocks while the queue is full. The first push starts the worker."""
        if self._worker is None:
            self._worker = Thread(target=self._work, name="tasksink-eager", daemon=True)
            self._worker.start()
        self._tasks.put(task)

    def wait(self) -> None:
        """Return once the queue is empty, or raise, once, what a task raised."""
        self._tasks.join()
        exception, self._exception = self._exception, None
        if exception is not None:
            raise exception

    def worker_join(self) -> None:
        """Let the worker finish what is queued, and end it."""
        if self._worker is not None:
            self._tasks.put(None)
            self._worker.join()
            self._worker = None

    def _work(self) -> None:
        while (task := self._tasks.get()) is not None:
            if self._exception is None:
                try:
                    task.run()
                except Exception as exception:
                    self._exception = exception
            if self._exception is not None:
                task.set_exception(self._exception)
            self._tasks.task_done()
        self._tasks.task_done()
