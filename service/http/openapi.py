"""Completes FastAPI's description of the routes with what they all share: the API key, and the problems."""

from typing import Any

from pydantic import TypeAdapter

from penchant.service.http.problems import MEDIA_TYPE, ProblemDocument

# An operation's field that names the right that it needs.
RIGHT = "x-right"
_SCHEMAS = "#/components/schemas/"


def complete(document: dict[str, Any]) -> None:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    problem = TypeAdapter(ProblemDocument).json_schema(ref_template=_SCHEMAS + "{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem | {"title": "Problem"}}
    for stock in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(stock, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if operation.get(RIGHT):
                operation["security"] = [{"key": []}]
            for content in operation.get("requestBody", {}).get("content", {}).values():
                # FastAPI calls every unnamed body "Body", which generated clients then number.
                if "title" in content["schema"]:
                    content["schema"]["title"] = operation["operationId"].title().replace("_", "") + "Body"
            for status, cause in _problems(path, operation).items():
                content = {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}
                operation["responses"][status] = {"description": cause, "content": content}


def _problems(path: str, operation: dict[str, Any]) -> dict[str, str]:
    causes = {"503": "The database is away or busy, or the model is not loaded. See Retry-After."}
    if right := operation.get(RIGHT):
        causes |= {"401": "The key is missing or unknown.", "403": f"The key lacks the right `{right}`."}
        causes["422"] = "A field is wrong or unknown. Nothing was stored."
    if "{" in path:
        causes["404"] = "There is no such thing, or no such route."
    if "parameters" in operation:
        causes["414"] = "The address is longer than 64 KiB."
    if "requestBody" in operation:
        causes["408"] = "The body stopped arriving."
        causes |= {"413": "The body is too large.", "415": "The body is not sent as application/json."}
    return dict(sorted(causes.items()))
