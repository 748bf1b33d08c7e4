"""The bodies and query options of the HTTP interface."""

from dataclasses import fields
from functools import cache
from types import GenericAlias
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from rstray.core.errors import DocumentError
from rstray.core.record import FIELDS, Failure
from rstray.document import Document
from rstray.formats.catalogue import INPUT_FORMATS, OUTPUT_FORMATS
from rstray.views import Views

_STRICT = ConfigDict(extra="forbid")


class Text(BaseModel):
    """A document: its text, its EDUs, or both."""

    model_config = _STRICT
    id: str | int | None = None
    text: str | None = Field(None, examples=["Although it rained, we left."])
    edus: list[str] | None = Field(None, description="kept exactly", examples=[None])


class Stored(BaseModel):
    """An S3 object; or a prefix, which starts a background job."""

    model_config = _STRICT
    input: str
    output: str | None = Field(None, description="without it, an object's tree is the answer")


class _Options(BaseModel):
    model_config = _STRICT
    to: Literal[OUTPUT_FORMATS] | None = Field(None, description="default: the record")  # type: ignore[valid-type]
    format: Literal[INPUT_FORMATS] | None = Field(  # type: ignore[valid-type]
        None, alias="from", description="of a file that is sent or on S3, or the markup of `text`"
    )
    encoding: str = Field("", description="default: by a BOM, else UTF-8 or Windows-1252")
    model: str = Field("", description="one of /models; by default, the first")
    corpus: str = Field("", description="keep to the EDUs and relations of this one of its corpora")
    keep_trees: bool = Field(False, description="keep the EDUs and the tree that a file has")
    any_language: bool = Field(False, description="do not refuse a language that the model lacks")


def _as_json(kind: Any) -> Any:
    """Named tuples become objects, and other tuples lists."""
    if get_origin(kind) is tuple:
        return GenericAlias(list, _as_json(get_args(kind)[0]))
    return _model_of(kind) if hasattr(kind, "_fields") else kind


@cache
def _model_of(row: Any) -> Any:
    columns: Any = {
        name: (_as_json(kind), row._field_defaults.get(name, ...))
        for name, kind in row.__annotations__.items()
    }
    return create_model(row.__name__, __doc__=row.__doc__, **columns)


_VIEWS: Any = {
    field.name: (field.type, Field(field.default, description=field.metadata["help"]))
    for field in fields(Views)
}
_FIELDS: Any = {name: _as_json(kind) for name, kind in FIELDS.items()}
Options: Any = create_model("Options", __base__=_Options, **_VIEWS)
Record: Any = create_model("Record", **_FIELDS)


def to_item(value: Any) -> Document | Failure:
    """Each member of a list is checked alone, so that it fails alone."""
    id = value.get("id") if isinstance(value, dict) else None
    id = str(id) if isinstance(id, str | int) else ""
    try:
        body = Text.model_validate(value)
        "".join([id, body.text or "", *(body.edus or ())]).encode()
        if body.edus is not None:
            return Document.from_edus(body.edus, id=id, text=body.text)
        if body.text is None:
            raise DocumentError("give `text`, `edus` or `input`")
        return Document(id=id, text=body.text)
    except ValidationError as error:
        return Failure(id, explain(error.errors()))
    except UnicodeEncodeError:
        return Failure("", "not valid Unicode: it has half of a surrogate pair")
    except DocumentError as error:
        return Failure(id, str(error))


def explain(errors: Any) -> str:
    """Pydantic's findings in one line, without the input that they would echo."""
    return "; ".join(
        f"{'.'.join(str(part)[:40] for part in error['loc']) or 'body'}: {error['msg']}"
        + (f" ({error['ctx']['error']})" if error["type"] == "json_invalid" else "")
        for error in errors[:3]
    )
