"""The application: routes behind one gate."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from wardlight.studies.runs import Run
from wardlight.ward.api import api
from wardlight.ward.cds_hooks import cds_hooks
from wardlight.ward.pages import pages, sign_in_page
from wardlight.ward.render import POLICY, render
from wardlight.ward.reviews import NotSavedError
from wardlight.ward.security import Access, Gate
from wardlight.ward.worklist import Ward


def create_app(ward: Ward, runs: dict[str, Run], access: Access) -> FastAPI:
    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        Thread(target=ward.watcher.watch, args=[stop], daemon=True).start()
        yield
        stop.set()
        ward.reviews.close()

    app = FastAPI(
        title="Wardlight",
        summary="The morning list of an antimicrobial stewardship team. Research software, not a medical device.",
        version=version("wardlight"),
        docs_url=None,  # both viewers load their scripts from other sites
        redoc_url=None,
        lifespan=watching,
        exception_handlers={HTTPException: _refused, RequestValidationError: _invalid, NotSavedError: _not_saved},
    )
    documented = [Depends(HTTPBearer(auto_error=False))]  # the gate does the checking
    app.include_router(pages(ward, runs, access))
    app.include_router(api(ward, access), dependencies=documented)
    app.include_router(cds_hooks(ward), dependencies=documented)
    app.add_middleware(Gate, access=access, policy=POLICY, sign_in_page=sign_in_page)
    return app


async def _refused(request: Request, error: HTTPException) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(render("problem.html", problem=error.detail), error.status_code, error.headers)
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)


async def _not_saved(request: Request, error: NotSavedError) -> Response:
    return await _refused(request, HTTPException(503, str(error)))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    problems = [{key: problem[key] for key in ("loc", "msg", "type")} for problem in error.errors()]
    if "text/html" in request.headers.get("accept", ""):
        told = " ".join(f"{problem['loc'][-1]}: {problem['msg']}." for problem in problems)
        return HTMLResponse(render("problem.html", problem=f"Nothing was saved. {told}"), 422)
    return JSONResponse({"detail": problems}, 422)
