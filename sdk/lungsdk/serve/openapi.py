"""The HTTP interface as OpenAPI. The result's schema is made from its own classes, so the two cannot drift apart."""

from functools import cache
from typing import Any

import msgspec

from lungsdk.core.findings import Finding
from lungsdk.core.limits import MAX_UPLOAD_BYTES, MAX_UPLOADS
from lungsdk.core.result import NOTICE, Result
from lungsdk.core.version import VERSION

FAULTS = {
    "400": "An option is wrong, or the body is empty",
    "401": "The token is missing or wrong",
    "404": "There is no such model",
    "408": "The upload stalled",
    "413": f"The file is larger than {MAX_UPLOAD_BYTES:,} bytes",
    "415": "The file was sent as a form",
    "503": f"{MAX_UPLOADS} files are in hand. Try again after Retry-After",
    "507": "The server's disk is full",
}
TEXT = {"type": "string"}
QUERY = {
    "model": (TEXT, "A name that /v1/health lists. By default, the first"),
    "at": ({"type": "array", "items": TEXT}, "CT: a nodule's position as X,Y,Z (LPS, mm)"),
    "series": (TEXT, "CT: the UID of the series to take, where there are several"),
}


@cache
def description() -> dict[str, Any]:
    (result, *findings), schemas = msgspec.json.schema_components(
        [Result, *Finding.kinds()], ref_template="#/components/schemas/{name}"
    )
    schemas["Result"]["properties"]["findings"] = {"type": "array", "items": {"anyOf": findings}}
    fault = {"type": "object", "properties": {"error": TEXT}, "required": ["error"]}
    assess = {
        "operationId": "assess",
        "summary": "Assess one file, as `lungsdk infer` does",
        "security": [{"token": []}],
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "description": text}
            for name, (schema, text) in QUERY.items()
        ],
        "requestBody": {
            "required": True,
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
        },
        "responses": {
            "200": _answer("The result. A file that cannot be assessed has a reason, and no score", result),
            **{status: _answer(text, fault) for status, text in FAULTS.items()},
        },
    }
    health = {"operationId": "health", "responses": {"200": _answer("The server is up", {"type": "object"})}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "lungsdk", "version": VERSION, "description": f"{NOTICE}."},
        "paths": {"/v1/assess": {"post": assess}, "/v1/health": {"get": health}},
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _answer(text: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": text, "content": {"application/json": {"schema": schema}}}
