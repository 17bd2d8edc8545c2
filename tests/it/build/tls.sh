# shellcheck shell=bash
# Serves a repository over HTTP and HTTPS with the certificate in /keys, and fetches it.
set -euo pipefail
cd /tmp
git init -q repo
git -C repo -c user.name=test -c user.email=test@example.test commit -q --allow-empty -m one
git -C repo update-server-info

read -r _ < <(exec oh-python -uc '
import http.server, ssl, threading
plain, secure = (http.server.HTTPServer(("127.0.0.1", port), http.server.SimpleHTTPRequestHandler) for port in (8080, 8443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/keys/server.pem", "/keys/server.key")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=plain.serve_forever).start()
print("listening")
secure.serve_forever()' 2>/dev/null)

git clone -q http://127.0.0.1:8080/repo/.git plain && echo 'git over HTTP'
git clone -q https://127.0.0.1:8443/repo/.git secure && echo 'git over HTTPS'
oh-python -c 'import urllib.request; urllib.request.urlopen("https://127.0.0.1:8443")' && echo 'Python over HTTPS'
true
