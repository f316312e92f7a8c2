"""Whose certificates a connection trusts, and which it presents."""

import os
import ssl

import certifi

from .settings import Connection


def tls_context(settings: Connection) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.ca_file)
    # curl's checks, on every Python. The strict ones of 3.13 refuse what a plain `openssl req -x509` makes,
    # and before 3.13 an intermediate authority could not be trusted alone.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not settings.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not settings.ca_file and not {"SSL_CERT_FILE", "SSL_CERT_DIR"} & os.environ.keys():
        # A Python that was moved, as a bundle's is, does not find the system's authorities.
        context.load_verify_locations(certifi.where())
    if settings.client_cert:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(settings.client_cert, settings.client_key, password="")
    return context
