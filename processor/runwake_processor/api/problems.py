"""Every error leaves as problem+json (RFC 9457), and none shows a server's address or a trace."""

from http import HTTPStatus
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException, NotFoundException
from msgspec import Struct

from runwake_processor.query.errors import AmbiguousError, NotFoundError, TooCostlyError
from runwake_runtime.bugs import report_bug
from runwake_runtime.errors import OutageError, UserError
from runwake_runtime.logs import log

MEDIA_TYPE = "application/problem+json"
LONGEST_DETAIL = 500
NO_SUCH_PAGE = "There is nothing at this address. The runs are at /, and one run at /?run=UID.\n"
STATUSES: dict[type, int] = {NotFoundError: 404, AmbiguousError: 409, TooCostlyError: 503}


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str


def answer_problem(request: Request[Any, Any, Any], error: Exception) -> Response[Problem | str]:
    if isinstance(error, NotFoundException) and "text/html" in request.headers.get("accept", ""):
        return Response(NO_SUCH_PAGE, status_code=404, media_type="text/plain")
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
        if isinstance(error.extra, list):
            detail = "; ".join(f"{fault.get('key')}: {fault['message']}" for fault in error.extra)
    elif isinstance(error, OutageError):
        log.warning("a request failed", cause=str(error))
        status, detail = 503, "a server that runwake needs can't be used; its log has the cause"
    elif isinstance(error, UserError):
        status, detail = STATUSES.get(type(error), 400), str(error)
        if status == 404 and (unanswered := request.state.get("unanswered")):
            detail += f", unless it is in {' or '.join(unanswered)}, which can't be asked now"
    else:
        status, detail = 500, "runwake failed; its log has the cause"
    if status == 500:
        report_bug("api", error)
    if status == 503:
        headers["Retry-After"] = "5"
    detail = detail[:LONGEST_DETAIL].encode(errors="replace").decode()
    problem = Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    return Response(problem, status_code=status, headers=headers, media_type=MEDIA_TYPE)
