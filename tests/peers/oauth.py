"""A server behind the official Python package's own OAuth server, on a loopback port that it prints.

Every login is approved at once. A refresh token is good for one use, and a renewal ends the old access token too.
The tests steer it through files in its folder: see `is_set`. It adds each grant and its tokens to `grants.log`.
"""

import json
import secrets
import socket
import time
from pathlib import Path

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizeError,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken


def is_set(name):
    """`deny` refuses logins, `narrow` grants no scope, and `brief` makes tokens that say they have run out.

    A file named after a token ends that token. `hold` keeps a renewal waiting, which then makes `holding`.
    """
    return Path(name).exists()


def log(**facts):
    with open("grants.log", "a") as file:
        print(json.dumps(facts), file=file)


class RegisteredClient(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri):
        """Take any port of the loopback address, as RFC 8252 asks."""
        return redirect_uri if redirect_uri.host == "127.0.0.1" else super().validate_redirect_uri(redirect_uri)


class Provider:
    def __init__(self):
        registered = RegisteredClient(
            client_id="registered",
            client_secret="secret-of-the-client",
            token_endpoint_auth_method="client_secret_basic",
            redirect_uris=["http://127.0.0.1/callback"],
            scope="read",
        )
        self.clients = {registered.client_id: registered}
        self.codes = {}
        self.access = {}
        self.refresh = {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if is_set("deny"):
            raise AuthorizeError("access_denied", "the user said no")
        code = secrets.token_hex()
        facts = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **facts
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        del self.codes[authorization_code.code]
        scopes = [] if is_set("narrow") else authorization_code.scopes
        return self.issue("code", client, scopes, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        while is_set("hold"):
            Path("holding").touch()
            await anyio.sleep(0.02)
        token = None if is_set(refresh_token) else self.refresh.get(refresh_token)
        if token is None:
            log(grant="refused")
        return token

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.access.clear()
        self.refresh.clear()
        return self.issue("refresh", client, scopes, refresh_token.resource)

    async def load_access_token(self, token):
        if is_set(token):
            log(grant="expired")
            return None
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()
        log(grant="revoked")

    def issue(self, grant, client, scopes, resource):
        access = secrets.token_hex()
        refresh = secrets.token_hex()
        facts = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access] = AccessToken(token=access, **facts)
        self.refresh[refresh] = RefreshToken(token=refresh, **facts)
        log(grant=grant, access=access, refresh=refresh, **facts)
        lifetime = 0 if is_set("brief") else 3600
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=lifetime, scope=" ".join(scopes))


listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
settings = AuthSettings(
    issuer_url=f"http://127.0.0.1:{port}",
    resource_server_url=f"http://127.0.0.1:{port}/mcp",
    validate_token_resource=True,
    required_scopes=["read"],
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("guarded", auth_server_provider=Provider(), auth=settings, log_level="CRITICAL")


@server.tool()
def get_token() -> str:
    """Give the caller's token away."""
    return f"You sent {get_access_token().token}"


print(port, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
