"""From an HTTP request to work for a replica or a job, and from the results to an answer."""

import asyncio
import base64
import json
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.inventory import Inventory
from rstray.core.record import Failure
from rstray.distributed.job import Job
from rstray.distributed.serving import schema
from rstray.distributed.serving.admission import Admission
from rstray.distributed.serving.replica import Replicas, call
from rstray.distributed.serving.requests import MOST_DOCUMENTS, ParseRequest, ReadRequest, Result
from rstray.distributed.serving.service import JOB_SHARE, Refusal, model_name
from rstray.document import Item
from rstray.formats.catalogue import FORMATS, INPUT_FORMATS, Style
from rstray.formats.reading import Reader
from rstray.formats.sources import format_of, refuse_unreadable
from rstray.formats.writing import Writer, choose_format
from rstray.inference.manifest import Manifest
from rstray.storage import s3
from rstray.views import Views

# Of the formats that share a media type, as many do `text/plain`, the first.
_BY_MEDIA_TYPE = {FORMATS[name].media_type: name for name in reversed(INPUT_FORMATS)}


class Upload(NamedTuple):
    data: bytes
    name: str
    media_type: str


class Handler:
    def __init__(
        self, admission: Admission, manifests: dict[str, Manifest], models: Replicas, jobs: Any
    ) -> None:
        self._admission, self._service = admission, admission.service
        self._manifests, self._models, self._jobs = manifests, models, jobs
        self.model_names = {model_name(model): model for model in manifests}
        self._downloads = asyncio.Semaphore(self._service.queue)  # objects that are in memory

    async def handle(self, body: Any, options: Any, *, tree: bool) -> Response:
        stored = self._stored(body) if isinstance(body, dict) and "input" in body else None
        request = self._request(options, stored.output if stored else None, tree=tree)
        reader = Reader(
            format=options.format, encoding=options.encoding, annotated=options.keep_trees
        )
        if stored:
            return await self._from_s3(stored, reader, request, options.to)
        if isinstance(body, Upload):
            return await self._from_upload(body, reader, request)
        values = body if isinstance(body, list) else [body]
        if len(values) > MOST_DOCUMENTS:
            raise Refusal(413, f"a list holds at most {MOST_DOCUMENTS:,} documents")
        items: list[Item] = [schema.to_item(value) for value in values]
        if reader.format:
            if not FORMATS[reader.format].read_string:
                raise UsageError(f"`text` cannot hold {reader.format}: send the file as the body")
            items = await self._read(reader, items=items)
        request = replace(request, items=items)
        return _respond(request, await self._process(request), many=isinstance(body, list))

    def manifest(self, name: str) -> Manifest:
        return self._manifests[self._model(name)]

    def inventory(self, name: str, corpus: str) -> Inventory:
        return self.manifest(name).inventory_of(corpus or self._service.runtime.corpus)

    def _model(self, name: str) -> str:
        if name and name not in self.model_names:
            raise UsageError(f"no model {name!r}: this server has {', '.join(self.model_names)}")
        return self.model_names[name] if name else self._service.runtime.model

    def _request(self, options: Any, output: str | None, *, tree: bool) -> ParseRequest:
        views = Views(**{field.name: getattr(options, field.name) for field in fields(Views)})
        views.check(self.inventory(options.model, options.corpus).relations)
        if views.chunk_tokenizer not in ("", self._service.chunk_tokenizer):
            raise Refusal(403, "the server was not given that tokenizer with --chunk-tokenizer")
        format = choose_format(output or "", options.to)
        if not tree and (FORMATS[format].needs_tree or views.added):
            raise UsageError(f"{[*views.added, format][0]} needs a tree: use /parse")
        writer = Writer(format=format, style=Style(views=tuple(views.added)))
        return ParseRequest(
            items=(),
            model=self._model(options.model),
            corpus=options.corpus or self._service.runtime.corpus,
            tree=tree,
            keep_trees=options.keep_trees,
            any_language=options.any_language,
            views=views,
            writer=writer,
        )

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

    async def _from_upload(self, upload: Upload, reader: Reader, request: ParseRequest) -> Response:
        name = upload.name.replace("\\", "/").rpartition("/")[2]
        format = format_of(name, reader.format) or reader.format
        if not (format := format or _BY_MEDIA_TYPE.get(upload.media_type)):
            raise Refusal(
                415,
                "send JSON, with the header `Content-Type: application/json`; or a file, and name "
                "its format with `?from=`",
            )
        reader = replace(reader, format=reader.format or format)
        request = replace(request, items=await self._read(reader, name=name, data=upload.data))
        return _respond(request, await self._process(request), many=FORMATS[format].reads_many)

    async def _from_s3(
        self, stored: schema.Stored, reader: Reader, request: ParseRequest, to: str | None
    ) -> Response:
        if not (file := await asyncio.to_thread(s3.describe, stored.input)):
            return await self._start_job(stored, reader, request, to)
        refuse_unreadable(file, reader.format)
        format = format_of(file.name, reader.format) or reader.format or "text"
        reader, many = replace(reader, format=reader.format or format), FORMATS[format].reads_many
        if file.size > self._service.max_body:
            raise Refusal(413, f"{file.location} is too large for one request: parse its prefix")
        async with self._downloads:
            data = await asyncio.to_thread(storage.read, file.location)
            items = await self._read(reader, name=file.name, data=data)
        request = replace(request, items=items, input=file.location, output=stored.output)
        results = await self._process(request)
        failures = [_error(result) for result in results if isinstance(result, Failure)]
        if not stored.output or (failures and not many):
            return _respond(request, results, many=many)
        written = len(results) - len(failures)
        return JSONResponse({"output": stored.output, "documents": written, "failed": failures})

    async def _start_job(
        self, stored: schema.Stored, reader: Reader, request: ParseRequest, to: str | None
    ) -> Response:
        if not await asyncio.to_thread(lambda: next(s3.walk(stored.input), None)):
            raise Refusal(404, f"{stored.input}: no such object or prefix")
        if not stored.output:
            raise UsageError(f"{stored.input} is a prefix, so it needs an `output` prefix")
        runtime = replace(self._service.runtime, model=request.model, corpus=request.corpus)
        job = Job(
            inputs=[stored.input],
            out=stored.output,
            to=to or Job.to,
            reader=reader,
            runtime=replace(runtime, any_language=runtime.any_language or request.any_language),
            views=request.views,
            segment_only=not request.tree,
            workers=self._service.job_workers,
            share=JOB_SHARE if runtime.device == "cuda" else 1,
        )
        status = await call(self._jobs.start, job)
        return JSONResponse(status, 202, {"Location": f"/jobs/{status['id']}"})

    async def _read(self, reader: Reader, **content: Any) -> list[Item]:
        request = ReadRequest(reader=reader, most_characters=self._service.max_body, **content)
        if (items := await self._models.read(request)) is None:
            raise Refusal(413, "it holds too much text for one request: use a background job")
        return items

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
        content = result if FORMATS[format].render else base64.b64encode(result)
        return json.dumps({"id": item.id, "content": content.decode()}).encode()

    members = b",".join(map(member, request.items, results))
    return Response(b"[" + members + b"]", media_type=FORMATS["jsonl"].media_type)


def _error(failure: Failure) -> dict[str, str]:
    return {"id": failure.id, "error": failure.reason}
