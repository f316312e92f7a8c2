"""A package index on 127.0.0.1."""

import base64
import contextlib
import functools
import http.server
import ssl
import subprocess
import threading


@contextlib.contextmanager
def serving_index(folder, tls=None, login=None):
    """`folder/NAME/` holds each name's wheels, and the server's `asked` the names that were looked up."""
    wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            server.asked.add(self.path.split("/")[1])
            if wanted and self.headers["Authorization"] != wanted:
                return self.send_error(401)
            return super().send_head()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.folder, server.asked = folder, set()
    server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


def private_authority(folder):
    """A new CA's certificate file, and a server's TLS context that it has signed."""
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
    for options in (
        f"-subj /CN={folder.name} -keyout ca.key -out ca.pem",
        "-subj /CN=index -keyout index.key -out index.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{request} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "index.pem", folder / "index.key")
    return folder / "ca.pem", context
