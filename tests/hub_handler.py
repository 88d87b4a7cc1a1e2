"""What the tests' stand-ins for the Hub share."""

import json
from http.server import BaseHTTPRequestHandler


class HubHandler(BaseHTTPRequestHandler):
    """A subclass writes `do_GET`, which answers HEAD too."""

    def do_HEAD(self):
        self.do_GET()

    def reply(self, body, status=200, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass
