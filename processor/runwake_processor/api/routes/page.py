"""The web page's files. They hold no run data, and the browser may load nothing else."""

from importlib.resources import files
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import unquote, urlencode

from litestar import Request, Response, get
from litestar.handlers import HTTPRouteHandler
from litestar.params import HeaderParameter
from litestar.response import Redirect
from litestar.status_codes import HTTP_304_NOT_MODIFIED
from xxhash import xxh3_64_hexdigest

from runwake_processor.api.auth.gate import PUBLIC

MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With these the browser itself refuses to parse any string as markup.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Checked on every load, so that an upgrade never mixes old and new modules.
    "Cache-Control": "no-cache",
}


def _route(name: str, content: bytes, media_type: str) -> HTTPRouteHandler:
    headers = {**HEADERS, "ETag": f'"{xxh3_64_hexdigest(content)}"'}

    @get("/" if name == "index.html" else f"/static/{name}", opt=PUBLIC, include_in_schema=False)
    async def send_file(
        known: Annotated[str, HeaderParameter(name="If-None-Match")] = "",
    ) -> Response[bytes]:
        if headers["ETag"] in known:
            return Response(b"", status_code=HTTP_304_NOT_MODIFIED, headers=headers)
        return Response(content, media_type=media_type, headers=headers)

    return send_file


@get(["/runs", "/runs/{rest:path}"], opt=PUBLIC, include_in_schema=False)
async def lead_to_run(request: Request[Any, Any, Any]) -> Redirect:
    """The address that people guess. The way back is relative, for a page under a path prefix."""
    steps = request.scope["raw_path"].partition(b"?")[0].decode("latin-1").split("/")[2:]
    query = f"?{urlencode({'run': unquote(steps[0])})}" if steps and steps[0] else ""
    return Redirect(("../" * len(steps) or "./") + query)


ROUTES = [
    lead_to_run,
    *(
        _route(file.name, file.read_bytes(), media_type)
        for file in (files("runwake_processor.api") / "static").iterdir()
        if (media_type := MEDIA_TYPES.get(PurePosixPath(file.name).suffix))
    ),
]
