"""Routes and MCP tools, from the schemas that the service publishes."""

from agentkeep.api.app import all_routes
from agentkeep.api.mcp.protocol import TOOLS
from agentkeep.api.openapi import document
from tests.released.surface.shapes import field_name, fields_of, of_schema, shape

_ANYONE = ["admin", "agent", "user", "viewer", "no token"]


def routes(served=None):
    published = document(served or all_routes())
    return {
        f"{method.upper()} {path}": _route(operation, published["components"]["schemas"])
        for path, operations in published["paths"].items()
        for method, operation in operations.items()
    } | {"any": {"error": {"gives": of_schema({"$ref": "Problem"}, published["components"]["schemas"])}}}


def tools():
    roles = {(route.method, route.path): sorted(route.roles) or _ANYONE for route in all_routes()}
    return {
        name: {
            "roles": roles[tool.method, tool.path],
            "takes": of_schema(tool.listing["inputSchema"]),
            "gives": of_schema(tool.listing.get("outputSchema", {})),
        }
        for name, tool in TOOLS.items()
    }


def _route(operation, definitions):
    """`takes` has the parameters and the body, so that a first required one of either is noticed."""

    def content(bodies, direction):
        return {kind: {direction: of_schema(body.get("schema", {}), definitions)} for kind, body in bodies.items()}

    taken = {
        field_name(f"{each['in']} {each['name']}", each.get("required")): of_schema(each["schema"], definitions)
        for each in operation["parameters"]
    }
    bodies = operation.get("requestBody", {}).get("content", {})
    if bodies:
        body = of_schema(next(iter(bodies.values()))["schema"], definitions)
        needed = body["type"] != "object" or any(field.required for field in fields_of(body).values())
        taken[field_name("body", needed)] = body
    answers = {
        status: content(answer["content"], "gives")
        for status, answer in operation["responses"].items()
        if status not in ("303", "default")
    }
    return {
        "roles": operation["x-roles"] or _ANYONE,
        **({"media types": list(bodies)} if bodies else {}),
        "takes": shape("object", fields=taken),
        **answers,
    }
