"""Succeeds if the console on loopback says that the run is healthy: python healthcheck.py [PORT]"""

import ssl
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

port = int(sys.argv[1]) if sys.argv[1:] else 8750
# The certificate names the site's host rather than loopback, and nothing secret is sent.
unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE

for connection in (
    HTTPConnection("127.0.0.1", port, timeout=4),
    HTTPSConnection("127.0.0.1", port, timeout=4, context=unverified),
):
    with suppress(OSError, HTTPException), closing(connection):
        connection.request("HEAD", "/healthz")
        sys.exit(connection.getresponse().status != 200)
sys.exit(1)
