"""`wardlight serve`: the ward app and its API."""

import os
import re
import secrets
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from wardlight.errors import InputError
from wardlight.outputs import given_path
from wardlight.parallel import result_of
from wardlight.progress import step
from wardlight.record import Record
from wardlight.record.asof import wall_clock
from wardlight.studies.runs import Run, open_run
from wardlight.ward.app import create_app
from wardlight.ward.reviews import Reviews
from wardlight.ward.security import Access
from wardlight.ward.snapshot import take_snapshot
from wardlight.ward.watch import Watcher
from wardlight.ward.worklist import Ward

Runs = Sequence[Run | Path | str]


def serve(
    record: Record | Path | str,
    runs: Runs | Run | Path | str = (),
    *,
    port: int = 8000,
    at: datetime | str | None = None,
    reviews: Path | str | None = None,
    user_header: str | None = None,
    host_names: Sequence[str] = (),
) -> None:
    """Serve on loopback until interrupted. The token is WARDLIGHT_TOKEN, or else is generated and printed.

    `reviews` is by default a file beside the record's folder. Behind an authenticating proxy, `user_header` names the
    header that holds the user, and `host_names` are the names under which the proxy publishes the app.
    """
    given = os.environ.get("WARDLIGHT_TOKEN", "").strip()
    if not re.fullmatch(r"[ -~]*", given):
        raise InputError("WARDLIGHT_TOKEN cannot be sent in a header. Use only ASCII letters, digits and punctuation.")
    if user_header and not given:
        raise InputError("The proxy must send the token, so --user-header needs WARDLIGHT_TOKEN to be set.")
    access = Access(given or secrets.token_urlsafe(24), user_header, tuple(name.lower() for name in host_names))
    with _claim(port) as listener:
        app = ward_app(record, [runs] if isinstance(runs, Run | Path | str) else runs, access, at=at, reviews=reviews)
        listener.listen()
        token = "from WARDLIGHT_TOKEN" if given else access.token
        print(f"Ward app: http://127.0.0.1:{listener.getsockname()[1]}\nToken: {token}", flush=True)
        # An access log would hold patients' ids.
        config = uvicorn.Config(app, access_log=False, log_level="warning", ws="none", server_header=False)
        _run(uvicorn.Server(config), listener)


def ward_app(
    record: Record | Path | str,
    runs: Runs,
    access: Access,
    *,
    at: datetime | str | None = None,
    reviews: Path | str | None = None,
) -> FastAPI:
    """The ASGI application that `serve` runs."""
    opened, time = _prospective(runs), None if at is None else wall_clock(at)
    source = record if isinstance(record, Record) else given_path(record).absolute()
    path = _reviews_file(source, reviews)
    with step("Scoring everyone in hospital"):
        watcher = Watcher(source, partial(take_snapshot, runs=opened, at=time))
    return create_app(Ward(watcher, Reviews(path)), opened, access)


def _prospective(runs: Runs) -> dict[str, Run]:
    by_study: dict[str, Run] = {}
    for run in map(open_run, runs):
        if run.description.protocol != "prospective":
            raise InputError(
                f"{run.folder} follows the {run.description.protocol} protocol, which is not meant for the bedside. "
                "Train it again without --protocol."
            )
        study = run.description.study
        if study == "custom":  # told apart by their labels, cut down to what is safe in an address or a file name
            study += "_" + re.sub(r"[^a-z0-9]+", "_", run.description.settings["label"])
        if (other := by_study.setdefault(study, run)) is not run:
            raise InputError(f"{other.folder} and {run.folder} are runs of the same study. Serve one of them.")
    return by_study


def _reviews_file(record: Record | Path, reviews: Path | str | None) -> Path:
    if isinstance(record, Record):
        if reviews is None:
            raise InputError("An open record has no folder to keep reviews beside. Give its path, or give `reviews`.")
        return given_path(reviews)
    folder = Path(os.path.normpath(record))
    path = folder.with_name(f"{folder.name}.reviews.sqlite") if reviews is None else given_path(reviews)
    if path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} is inside the record, which a new import replaces. Keep reviews elsewhere.")
    return path


def _claim(port: int) -> socket.socket:
    """Take the port before the slow work, so that a busy one is refused at once."""
    listener = socket.socket()
    if os.name == "posix":  # lets a restart have the port straight back
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from None
    return listener


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    # In a thread of its own, the server also starts from a notebook, whose event loop is already running.
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(server.run, [listener])
        try:
            with suppress(KeyboardInterrupt):
                result_of(running)
        finally:
            server.should_exit = True
