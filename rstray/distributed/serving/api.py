"""The HTTP routes, above any way of reaching a model."""

import asyncio
import base64
import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from typing import Annotated, Any, Protocol

import prometheus_client as prometheus
from fastapi import Body, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import SkipValidation, ValidationError

import rstray
from rstray import storage
from rstray.core.errors import RstrayError, StorageError, UsageError
from rstray.core.record import Failure
from rstray.distributed.job import Job
from rstray.distributed.serving import schema
from rstray.distributed.serving.admission import Admission, AdmissionMiddleware, answer
from rstray.distributed.serving.job_queue import JobQueue
from rstray.distributed.serving.requests import ParseRequest, Result
from rstray.distributed.serving.service import LONG, Refusal
from rstray.document import Item
from rstray.formats import reading, writing
from rstray.formats.catalogue import FORMATS, Style
from rstray.formats.sources import Source, all_sources
from rstray.inference.manifest import Manifest
from rstray.storage import s3
from rstray.viewer.diagram import asset
from rstray.views import Views

_MOST_DOCUMENTS = 10_000
_Payload = Annotated[SkipValidation[schema.Text | list[schema.Text] | schema.Stored], Body()]
_Options = Annotated[schema.Options, Query()]


class Models(Protocol):
    async def process(self, request: ParseRequest) -> list[Result]: ...

    async def ready(self) -> bool: ...

    async def count(self) -> int: ...


def create_app(admission: Admission, manifest: Manifest, models: Models) -> FastAPI:
    app = FastAPI(title="rstray", version=rstray.__version__, redoc_url=None)
    app.add_middleware(AdmissionMiddleware, admission=admission)
    handler = _Handler(admission, manifest, models)
    page = asset("page.html")

    @app.post("/parse", response_model=schema.Record)
    async def parse(body: _Payload, options: _Options) -> Response:
        """The discourse tree of a document, of each in a list, or of what is on S3."""
        return await handler.handle(body, options, tree=True)

    @app.post("/segment", response_model=schema.Record)
    async def segment(body: _Payload, options: _Options) -> Response:
        """The EDUs alone."""
        return await handler.handle(body, options, tree=False)

    @app.get("/jobs/{id}")
    async def job(id: str) -> dict[str, Any]:
        """A background job's status and progress."""
        return handler.jobs.status(id)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 once a model is ready."""
        if admission.closed or not await models.ready():
            raise Refusal(503, "no model is ready")
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The model's card: its architecture, languages, data, licence and scores."""
        return manifest.to_dict()

    @app.get("/labels")
    async def labels() -> list[dict[str, str | None]]:
        """Every label that the model can give, with its class and meaning."""
        return manifest.inventory.describe()

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        admission.replicas.set(await models.count())
        text = prometheus.generate_latest(admission.registry)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(page)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return answer(422, schema.explain(error.errors()))

    @app.exception_handler(RstrayError)
    async def refused(_: Request, error: RstrayError) -> Response:
        status = 502 if isinstance(error, StorageError) else 422
        return answer(getattr(error, "status", status), str(error))

    return app


class _Handler:
    """Turns an HTTP request into work for a replica or a job, and the results into an answer."""

    def __init__(self, admission: Admission, manifest: Manifest, models: Models) -> None:
        self._admission, self._service = admission, admission.service
        self._inventory, self._models, self.jobs = manifest.inventory, models, JobQueue()

    async def handle(self, body: Any, options: Any, *, tree: bool) -> Response:
        if isinstance(body, bytes):
            raise Refusal(415, "send JSON, with the header `Content-Type: application/json`")
        stored = self._stored(body) if isinstance(body, dict) and "input" in body else None
        output = stored.output if stored else None
        views = Views(**{field.name: getattr(options, field.name) for field in fields(Views)})
        views.check(self._inventory.relations)
        format = writing.choose_format(output or "", options.to)
        if not tree and (FORMATS[format].needs_tree or views.added):
            raise UsageError(f"{[*views.added, format][0]} needs a tree: use /parse")
        writer = writing.Writer(format=format, style=Style(views=tuple(views.added)))
        request = ParseRequest(
            items=(), tree=tree, any_language=options.any_language, views=views, writer=writer
        )
        if stored:
            return await self._from_s3(stored, request, options.to)
        values = body if isinstance(body, list) else [body]
        if len(values) > _MOST_DOCUMENTS:
            raise Refusal(413, f"a list holds at most {_MOST_DOCUMENTS:,} documents")
        request = replace(request, items=[schema.to_item(value) for value in values])
        return _respond(request, await self._process(request), many=isinstance(body, list))

    def _stored(self, body: dict[str, Any]) -> schema.Stored:
        try:
            stored = schema.Stored.model_validate(body)
        except ValidationError as error:
            raise UsageError(schema.explain(error.errors())) from error
        self._service.check_readable(stored.input)
        if stored.output is not None:
            self._service.check_writable(stored.output)
        if stored.input == stored.output:
            raise UsageError("the output would overwrite the input")
        return stored

    async def _from_s3(
        self, stored: schema.Stored, request: ParseRequest, to: str | None
    ) -> Response:
        if not (file := await asyncio.to_thread(s3.describe, stored.input)):
            return await self._start_job(stored, request, to)
        with self._admission.slot(long=True) if file.size > LONG else nullcontext():
            source, items = await asyncio.to_thread(self._read, file, stored.reader)
            request = replace(request, items=items, input=file.location, output=stored.output)
            results = await self._process(request)
        failures = [_error(result) for result in results if isinstance(result, Failure)]
        if not stored.output or (failures and source.single):
            return _respond(request, results, many=not source.single)
        written = len(results) - len(failures)
        return JSONResponse({"output": stored.output, "documents": written, "failed": failures})

    def _read(self, file: storage.File, reader: reading.Reader) -> tuple[Source, list[Item]]:
        [source] = all_sources([file.location])
        source = source._replace(format=source.format or "text")
        items, capacity = [], self._service.max_body
        too_large = Refusal(413, f"{file.location} is too large for one request: parse its prefix")
        if file.size > capacity:
            raise too_large
        for item in reader.read([source]):
            items.append(item if isinstance(item, Failure) else replace(item, edus=(), nodes=()))
            if (capacity := capacity - len(getattr(item, "text", ""))) < 0 or len(
                items
            ) > _MOST_DOCUMENTS:
                raise too_large
        return source, items

    async def _start_job(
        self, stored: schema.Stored, request: ParseRequest, to: str | None
    ) -> Response:
        if not await asyncio.to_thread(lambda: next(s3.walk(stored.input), None)):
            raise Refusal(404, f"{stored.input}: no such object or prefix")
        if not stored.output:
            raise UsageError(f"{stored.input} is a prefix, so it needs an `output` prefix")
        runtime = self._service.runtime
        job = Job(
            inputs=[stored.input],
            out=stored.output,
            to=to or Job.to,
            reader=stored.reader,
            runtime=replace(runtime, any_language=runtime.any_language or request.any_language),
            views=request.views,
            segment_only=not request.tree,
            workers=self._service.job_workers,
        )
        status = self.jobs.start(job)
        return JSONResponse(status, 202, {"Location": f"/jobs/{status['id']}"})

    async def _process(self, request: ParseRequest) -> list[Result]:
        results = await self._models.process(request)
        for item, result in zip(request.items, results, strict=True):
            failed = isinstance(result, Failure)
            self._admission.documents.labels("failed" if failed else "done").inc()
            self._admission.words.inc(0 if failed else len(getattr(item, "text", "").split()))
        return results


def _respond(request: ParseRequest, results: Sequence[Result], *, many: bool) -> Response:
    format = request.writer.format
    if not many:
        if isinstance(result := results[0], Failure):
            raise Refusal(422, result.reason)
        return Response(result, media_type=FORMATS[format].media_type)

    def member(item: Item, result: Result) -> bytes:
        if isinstance(result, Failure):
            return json.dumps(_error(result)).encode()
        if format == "jsonl":
            return result
        content = base64.b64encode(result) if format == "parquet" else result
        return json.dumps({"id": item.id, "content": content.decode()}).encode()

    members = b",".join(map(member, request.items, results))
    return Response(b"[" + members + b"]", media_type=FORMATS["jsonl"].media_type)


def _error(failure: Failure) -> dict[str, str]:
    return {"id": failure.id, "error": failure.reason}
