"""/metrics, /healthz and /readyz."""

from aiohttp import web

from spanwarden.observability.metrics import Metrics


class Status:
    """Neither probe depends on the upstream or the load: a sidecar must not take its app out of service."""

    def __init__(self, metrics: Metrics) -> None:
        self.stopping = False
        self._metrics = metrics

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            # The library takes a megabyte, which a sidecar that nobody scrapes does without.
            from spanwarden.observability.metrics import exposition

            body = await exposition.render(self._metrics)
            return web.Response(body=body, headers={"Content-Type": exposition.CONTENT_TYPE})
        if request.path == "/readyz" and self.stopping:
            return web.Response(status=503, text="stopping\n")
        if request.path in ("/healthz", "/readyz"):
            return web.Response(text="ok\n")
        return web.Response(status=404, text="try /metrics, /healthz or /readyz\n")
