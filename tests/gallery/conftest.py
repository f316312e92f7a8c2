import http.server
import json
import sys
import threading

import pytest


@pytest.fixture
def use(fst):
    """`use(template, plugin=config)` makes the workflow "job" from a template, and returns a way to run it."""

    def create(template, **plugins):
        entries = {name: {"config": config} for name, config in plugins.items()}
        fst.write("fishtools.yaml", json.dumps({"formatVersion": 1, "plugins": entries}))

        async def make(app):
            assert app.gallery.create("job", template)["missing"] == []
            return app.check("job").plan.workflow.inputs["properties"]

        python = {"python": sys.executable} if "python" in fst.wait(make) else {}
        return lambda **inputs: fst.run("job", python | inputs)

    return create


@pytest.fixture
def site():
    """A web server. `pages` maps a path to a function that gives the status and body, and `seen` lists requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
            status, body = server.pages[self.path]()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
