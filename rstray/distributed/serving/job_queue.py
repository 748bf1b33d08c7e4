"""The deployment that runs requests' bulk jobs, one at a time.

A job's id holds its output's location. So after a restart, that folder says how far it came.
"""

import asyncio
import base64
import logging
import queue
import secrets
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from rstray import storage
from rstray.core.errors import RstrayError
from rstray.distributed import bulk
from rstray.distributed.job import Job
from rstray.distributed.ray_private import replica_on_loopback
from rstray.distributed.serving.service import Refusal, Service
from rstray.formats.bulk_folder import BulkFolder

Status = dict[str, Any]
_MOST_WAITING, _MOST_REMEMBERED = 100, 1000


class Jobs:
    def __init__(self, service: Service, private: bool) -> None:
        if private:
            replica_on_loopback()
        self._service, self._statuses = service, dict[str, Status]()
        self._waiting: queue.SimpleQueue[tuple[Job, Status]] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    async def start(self, job: Job) -> Status | Refusal:
        if self._waiting.qsize() >= _MOST_WAITING:
            return Refusal(503, "too many jobs are waiting: try again later")
        id = f"{secrets.token_hex(6)}.{base64.urlsafe_b64encode(job.out.encode()).decode()}"
        status = self._statuses[id] = _status(id, "queued", job.out) | {"input": job.inputs[0]}
        if len(self._statuses) > _MOST_REMEMBERED:
            del self._statuses[next(iter(self._statuses))]
        self._waiting.put((job, status))
        return dict(status)

    async def status(self, id: str) -> Status | RstrayError:
        if id in self._statuses:
            return dict(self._statuses[id])
        try:
            with suppress(ValueError, Refusal):
                out = base64.urlsafe_b64decode(id.partition(".")[2]).decode()
                self._service.check_writable(out)
                return await asyncio.to_thread(_stored_status, id, out)
        except RstrayError as error:
            return error
        return Refusal(404, "no such job")

    def _work(self) -> None:
        while True:
            self._run(*self._waiting.get())

    @staticmethod
    def _run(job: Job, status: Status) -> None:
        status["status"] = "running"
        try:
            result = bulk.run(job, lambda progress: status.update(asdict(progress)))
            status.update(asdict(result), status="done")
        except RstrayError as error:
            status.update(status="failed", error=str(error))
        except Exception:  # a bug; the jobs behind it must still run
            logging.getLogger("ray.serve").exception("job %s failed", status["id"])
            status.update(status="failed", error="an internal error: see the server's log")


def _status(id: str, state: str, out: str) -> Status:
    named = {"id": id, "status": state, "input": None, "output": out}
    return named | asdict(bulk.Progress()) | {"error": None}


def _stored_status(id: str, out: str) -> Status:
    folder = BulkFolder(out, storage.sizes(out))
    rows = folder.rows
    written = [part for part in rows if folder.is_written(part, rows[part])]
    failed = sum(len(folder.failures(part)) for part in written)
    counts = {"total": sum(rows.values()), "failed": failed}
    counts["parsed"] = sum(rows[part] for part in written) - failed
    if rows and len(written) == len(rows):
        return _status(id, "done", out) | counts
    error = "the server stopped before the job had finished: the same request resumes it"
    return _status(id, "failed", out) | counts | {"error": error}
