"""Who may use the server: whoever has its token or, without one, anyone but another site's web page."""

import re
import secrets
import socket
from collections.abc import Callable, Collection
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

BEARER = HTTPBearer(scheme_name="token", auto_error=False)
# No site can point these at this machine by changing a DNS record: addresses, and localhost.
FIXED_HOSTS = re.compile(r"[\d.]+|\[.*]|(.*\.)?localhost")


def token_check(token: str) -> Callable[..., object]:
    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]) -> None:
        if not (given and secrets.compare_digest(given.credentials.strip().encode(), token.encode())):
            message = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    return check


def without_other_sites(app: ASGIApp, listens_on: str, allowed: Collection[str]) -> ASGIApp:
    """Starlette's TrustedHostMiddleware won't do: it can't take every address, and reads no Origin."""
    trusted = set(map(_name, allowed))
    own = trusted | {listens_on.lower(), socket.gethostname().lower()}
    is_local = listens_on in ("localhost", "::1") or listens_on.startswith("127.")

    def foreign_site(headers: Headers) -> str | None:
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin")
        # On a network, programs may call the server by any name. A browser's post always has an Origin.
        if (is_local or origin) and _name(host) not in own and not FIXED_HOSTS.fullmatch(_name(host)):
            return host
        if not origin or origin.endswith(f"://{host}") or _name(origin) in trusted:
            return None
        # The browser's own word holds even behind a proxy that rewrites the Host.
        return None if headers.get("sec-fetch-site") == "same-origin" else origin

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        site = foreign_site(Headers(scope=scope))
        detail = f"{site} is not this server. If it should be, add --allow-host and its name, or set a token."
        await (app if site is None else JSONResponse({"detail": detail}, 403))(scope, receive, send)

    return guarded


def _name(address: str) -> str:
    return re.sub(r"^\w+://|(:\d+)?(/.*)?$", "", address.lower())
