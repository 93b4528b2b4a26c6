"""Sends one request over Python's own TLS, and prints what it has seen as JSON.

Usage: tls_client.py HOST:PORT NEWEST_VERSION REQUEST, with a version such as TLSv1_3.
It checks no certificate, and leaves that to the test.
"""

import json
import socket
import ssl
import sys


def main():
    address, newest_version, request = sys.argv[1:]
    host, port = address.rsplit(":", 1)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion[newest_version]
    # A reply that ends without TLS's closing alert is an error.
    with context.wrap_socket(socket.create_connection((host, int(port))), suppress_ragged_eofs=False) as stream:
        seen = {"version": stream.version(), "certificate": list(stream.getpeercert(binary_form=True))}
        stream.sendall(request.encode())
        seen["reply"] = stream.makefile("rb").read().decode()
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
