"""The HTTP routes of the review desk. A request identifies an issue by key and a page by number, never a file."""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi import Path as PathParameter
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from xstatic.pkg import leaflet

from broadsheet.errors import BroadsheetError, OutputError, UsageError
from broadsheet.geometry import Box
from broadsheet.index.database import Index
from broadsheet.index.query import parse_query
from broadsheet.index.refresh import refresh_index
from broadsheet.index.search import search_articles
from broadsheet.index.tokenizer import Span
from broadsheet.review import views
from broadsheet.review.edit_session import ConflictError, EditSession, NotFoundError, OpenPage
from broadsheet.review.edits import Edit
from broadsheet.review.region_recognition import RegionRecognizer
from broadsheet.review.tiles import TileRenderer
from broadsheet.utils.json_codec import encode_json

logger = logging.getLogger(__name__)

STATUS_BY_ERROR_TYPE = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    OutputError: HTTPStatus.INSUFFICIENT_STORAGE,
}

Offset = Annotated[int, Query(ge=0, le=10**7)]
Coordinate = Annotated[int, PathParameter(ge=0, le=10**6)]
TileLevel = Annotated[int, PathParameter(ge=0, le=12)]


class EditRequest(msgspec.Struct, forbid_unknown_fields=True):
    """`version` is that of the page on which the client made the `edit`."""

    version: str
    edit: Edit


def create_app(index: Index, token: str, lang: str | None, on_issue_changed: Callable[[str], None]) -> FastAPI:
    """Return the application with all its paths under /`token`. It leaves authentication to `AuthMiddleware`."""
    decode_lock = threading.Lock()
    session = EditSession(index, RegionRecognizer(lang, decode_lock), on_issue_changed)
    page_router = _create_page_router(index, session, TileRenderer(decode_lock))
    app = FastAPI(openapi_url=None)
    app.add_exception_handler(BroadsheetError, _handle_error)
    app.add_exception_handler(RequestValidationError, _handle_error)
    app.include_router(_create_list_router(index), prefix=f"/{token}/api")
    app.include_router(page_router, prefix=f"/{token}/api/issues/{{issue_key}}/{{page_number}}")
    app.mount(f"/{token}/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount(f"/{token}", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _create_list_router(index: Index) -> APIRouter:
    router = APIRouter(dependencies=[Depends(lambda: refresh_index(index))])

    @router.get("/queue")
    def get_queue(kind: str = "") -> Response:
        return _create_json_response(views.build_queue_view(index, kind))

    @router.get("/issues")
    def get_issues(offset: Offset = 0) -> Response:
        return _create_json_response(views.build_issue_views(index, offset))

    @router.get("/search")
    def get_hits(q: str = "", title: str = "", since: str = "", until: str = "", offset: Offset = 0) -> Response:
        result = search_articles(index, parse_query(q, title, since, until), offset=offset)
        return _create_json_response(views.build_search_view(result))

    return router


def _create_page_router(index: Index, session: EditSession, renderer: TileRenderer) -> APIRouter:
    router = APIRouter()

    def create_page_response(open_page: OpenPage) -> Response:
        return _create_json_response(views.build_page_view(index.store, open_page, session.get_history(open_page)))

    @router.get("")
    def get_page(issue_key: str, page_number: int) -> Response:
        return create_page_response(session.open_page(issue_key, page_number))

    @router.post("")
    def post_edit(issue_key: str, page_number: int, body: Annotated[EditRequest, Depends(_read_edit)]) -> Response:
        return create_page_response(session.apply_edit(issue_key, page_number, body.version, body.edit))

    @router.get("/highlights")
    def get_highlights(issue_key: str, page_number: int, article: str, spans: str) -> Response:
        issue = session.open_page(issue_key, page_number).issue
        return _create_json_response(views.build_highlight_views(issue, article, _decode_request(spans, list[Span])))

    @router.get("/tiles/{level}/{column}/{row}")
    def get_tile(issue_key: str, page_number: int, level: TileLevel, column: Coordinate, row: Coordinate) -> Response:
        page = session.load_uncorrected_page(issue_key, page_number)
        return _create_image_response(renderer.render_tile(page, level, column, row))

    @router.get("/line/{left}/{top}/{right}/{bottom}")
    def get_line_image(
        issue_key: str, page_number: int, left: Coordinate, top: Coordinate, right: Coordinate, bottom: Coordinate
    ) -> Response:
        page = session.load_uncorrected_page(issue_key, page_number)
        return _create_image_response(renderer.render_line(page, Box(left, top, right, bottom)))

    return router


async def _read_edit(request: Request) -> EditRequest:
    return _decode_request(await request.body(), EditRequest)


def _decode_request[T](data: bytes | str, value_type: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=value_type)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request is malformed, and nothing was changed: {error}") from error


def _handle_error(request: Request, error: Exception) -> Response:
    logger.debug("rejected a %s request", request.method, exc_info=error)  # without the URL, which holds the token
    if isinstance(error, RequestValidationError):
        message = "; ".join(f"{detail['loc'][-1]}: {detail['msg']}" for detail in error.errors())
    else:
        message = str(error)
    statuses = (status for error_type, status in STATUS_BY_ERROR_TYPE.items() if isinstance(error, error_type))
    return _create_json_response({"error": message}, next(statuses, HTTPStatus.BAD_REQUEST))


def _create_json_response(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(encode_json(value), status, media_type="application/json")


def _create_image_response(jpeg: bytes) -> Response:
    # The URL includes the scan's modification time, so the browser may cache the image.
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
