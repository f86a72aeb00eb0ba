import base64
import hmac
import http.server
import json
import pathlib
import sys
import time

secret = pathlib.Path(sys.argv[1]).read_text().strip()
key = base64.b64decode(secret.removeprefix('whsec_'))


def is_genuine(headers, body):
    stamp = headers.get('Webhook-Timestamp', '0')
    signed = f'{headers["Webhook-Id"]}.{stamp}.'.encode() + body
    expected = b'v1,' + base64.b64encode(hmac.digest(key, signed, 'sha256'))
    given = headers.get('Webhook-Signature', '').encode()
    # An old one may be a recording.
    return (
        hmac.compare_digest(expected, given)
        and abs(time.time() - int(stamp)) < 300
    )


class Receiver(http.server.BaseHTTPRequestHandler):
    timeout = 10
    last_id = None

    def do_POST(self):
        length = int(self.headers.get('Content-Length', 0))
        body = self.rfile.read(length) if 0 < length < 1 << 20 else b''
        if not is_genuine(self.headers, body):
            self.send_error(401)
            return
        delivery = json.loads(body)
        if delivery['id'] != Receiver.last_id:
            Receiver.last_id = delivery['id']
            if delivery['missed']:
                print(json.dumps({'missed': delivery['missed']}), flush=True)
            for event in delivery['events']:
                print(json.dumps(event), flush=True)
        self.send_response(204)
        self.end_headers()


server = http.server.HTTPServer(('127.0.0.1', int(sys.argv[2])), Receiver)
print('Listening on port', server.server_port, file=sys.stderr, flush=True)
server.serve_forever()
