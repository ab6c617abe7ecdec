"""An MCP server behind OAuth, on the SDK's own authorization server. It lets everyone in."""

import secrets
import sys
import time

from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

URL = f"http://127.0.0.1:{sys.argv[1]}"


class Provider(dict):
    async def get_client(self, client_id):
        return self.get(client_id)

    async def register_client(self, client):
        self[client.client_id] = client

    async def authorize(self, client, params):
        fields = params.model_dump(exclude={"state", "scopes"}) | {"scopes": [], "expires_at": time.time() + 60}
        self[code] = AuthorizationCode(code=(code := secrets.token_hex()), client_id=client.client_id, **fields)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=URL)

    async def load_authorization_code(self, _, code):
        return self.get(code)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_hex()
        self[token] = AccessToken(token=token, client_id=client.client_id, scopes=[], resource=code.resource)
        return OAuthToken(access_token=token, expires_in=3600)

    async def load_access_token(self, token):
        return self.get(token)


auth = AuthSettings(
    issuer_url=URL,
    resource_server_url=f"{URL}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("guarded", auth_server_provider=Provider(never="empty"), auth=auth, log_level="ERROR")


@server.tool()
def members_only() -> str:
    return "welcome"


server.run("streamable-http", port=int(sys.argv[1]))
