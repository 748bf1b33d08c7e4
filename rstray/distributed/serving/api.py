"""The HTTP routes."""

from itertools import chain
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import SkipValidation
from ray import serve

import rstray
from rstray.core.errors import RstrayError, StorageError, UsageError
from rstray.distributed.serving import schema
from rstray.distributed.serving.admission import (
    REFERENCE_FILES,
    Admission,
    AdmissionMiddleware,
    answer,
)
from rstray.distributed.serving.handler import Handler, Upload
from rstray.distributed.serving.metrics import exposition
from rstray.distributed.serving.replica import Replicas, call
from rstray.distributed.serving.service import Refusal
from rstray.inference.manifest import Manifest
from rstray.viewer.page import service_page

_Payload = Annotated[SkipValidation[schema.Text | list[schema.Text] | schema.Stored], Body()]
_Options = Annotated[schema.Options, Query()]


def create_app(
    admission: Admission, manifests: dict[str, Manifest], models: Replicas, jobs: Any
) -> FastAPI:
    key = Depends(HTTPBearer(auto_error=False))  # for the reference's form; admission checks it
    app: FastAPI = FastAPIOffline(
        title="rstray",
        version=rstray.__version__,
        redoc_url=None,
        static_url=REFERENCE_FILES,
        dependencies=[key],
    )
    app.add_middleware(AdmissionMiddleware, admission=admission)
    handler = Handler(admission, manifests, models, jobs)
    page = service_page()

    @app.post("/parse", response_model=schema.Record)
    async def parse(body: _Payload, request: Request, options: _Options) -> Response:
        """The discourse tree of a document, of each in a list, of a file, or of what is on S3."""
        return await handler.handle(await _or_upload(body, request), options, tree=True)

    @app.post("/segment", response_model=schema.Record)
    async def segment(body: _Payload, request: Request, options: _Options) -> Response:
        """The EDUs alone."""
        return await handler.handle(await _or_upload(body, request), options, tree=False)

    @app.get("/jobs/{id}")
    async def job(id: str) -> dict[str, Any]:
        """A background job's status and progress."""
        status: dict[str, Any] = await call(jobs.status, id)
        return status

    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 once a model is ready."""
        if admission.closed or not await models.ready():
            raise Refusal(503, "no model is ready")
        return {"status": "ok"}

    @app.get("/models")
    async def names() -> list[str]:
        """The models that `?model=` may name, the default first."""
        return list(handler.model_names)

    @app.get("/model")
    async def card(model: str = "") -> dict[str, Any]:
        """The model's card: its architecture, languages, data, licence and scores."""
        return handler.manifest(model).to_dict()

    @app.get("/labels")
    async def labels(model: str = "", corpus: str = "") -> list[dict[str, str | None]]:
        """Every label that the model can give, with its class, its meaning and an example."""
        return handler.inventory(model, corpus).describe()

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        own = serve.get_replica_context()
        ingress = serve.get_deployment_handle(own.deployment, own.app_name)
        families = chain.from_iterable(await ingress.broadcast("metrics").results_async())
        return Response(exposition(families, await models.count()), media_type=CONTENT_TYPE_LATEST)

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


async def _or_upload(body: Any, request: Request) -> Any:
    """FastAPI has decoded a JSON body. Any other is a file, alone or in a form."""
    if not isinstance(body, bytes):
        return body
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "multipart/form-data":
        return Upload(body, "", media_type)
    async with request.form(max_files=1) as form:
        for file in form.values():
            if not isinstance(file, str):
                return Upload(await file.read(), file.filename or "", file.content_type or "")
    raise UsageError("the form holds no file")
