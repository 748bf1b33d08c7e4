"""Bulk jobs that requests start. They run one at a time, and their status lives in memory."""

import logging
import queue
import threading
import uuid
from dataclasses import asdict
from typing import Any

from rstray.core.errors import RstrayError
from rstray.distributed import bulk
from rstray.distributed.job import Job
from rstray.distributed.serving.service import Refusal

_MOST_WAITING, _MOST_REMEMBERED = 100, 1000


class JobQueue:
    def __init__(self) -> None:
        self._statuses: dict[str, dict[str, Any]] = {}
        self._waiting: queue.SimpleQueue[tuple[Job, dict[str, Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def start(self, job: Job) -> dict[str, Any]:
        if self._waiting.qsize() >= _MOST_WAITING:
            raise Refusal(503, "too many jobs are waiting: try again later")
        id = uuid.uuid4().hex
        status = {"id": id, "status": "queued", "input": job.inputs[0], "output": job.out}
        status = self._statuses[id] = status | asdict(bulk.Progress()) | {"error": None}
        if len(self._statuses) > _MOST_REMEMBERED:
            del self._statuses[next(iter(self._statuses))]
        self._waiting.put((job, status))
        return dict(status)

    def status(self, id: str) -> dict[str, Any]:
        if id not in self._statuses:
            raise Refusal(404, "no such job; after a restart, the same request resumes it")
        return dict(self._statuses[id])

    def _work(self) -> None:
        while True:
            self._run(*self._waiting.get())

    @staticmethod
    def _run(job: Job, status: dict[str, Any]) -> None:
        status["status"] = "running"
        try:
            result = bulk.run(job, lambda progress: status.update(asdict(progress)))
            status.update(asdict(result), status="done")
        except RstrayError as error:
            status.update(status="failed", error=str(error))
        except Exception:  # a bug; the jobs behind it must still run
            logging.getLogger("ray.serve").exception("job %s failed", status["id"])
            status.update(status="failed", error="an internal error: see the server's log")
