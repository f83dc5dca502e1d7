"""MCP tools, through the official client."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Tools:
    """The tools of the service and token that `api` has."""

    def __init__(self, api, mode="auto"):
        self._api, self._mode = api, mode

    @asynccontextmanager
    async def connected(self):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {self._api.token}"}, timeout=120) as http,
            Client(streamable_http_client(f"{self._api.url}/mcp", http_client=http), mode=self._mode) as client,
        ):
            yield client

    def listed(self):
        return {tool.name: tool for tool in self._run(lambda client: client.list_tools()).tools}

    def ok(self, tool, /, **arguments):
        result = self._run(lambda client: client.call_tool(tool, arguments))
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def error(self, tool, /, **arguments):
        result = self._run(lambda client: client.call_tool(tool, arguments))
        assert result.is_error, result.content
        return result.content[0].text

    def _run(self, use):
        async def run():
            async with self.connected() as client:
                return await use(client)

        return asyncio.run(run())


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
