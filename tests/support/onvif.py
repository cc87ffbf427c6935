"""An ONVIF recorder with two channels. Its clock is a year behind, and it names its own network's hosts."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta
from http.server import SimpleHTTPRequestHandler
from xml.etree import ElementTree

PROFILES = {"main1": (1, 2160), "sub1": (1, 720), "tiny1": (1, 240), "main2": (2, 360), "tiny2": (2, 120)}


def onvif_recorder(password, rtsp_port):
    class Recorder(SimpleHTTPRequestHandler):
        def do_POST(self):
            request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
            action = request.find("{*}Body")[0].tag.partition("}")[2]
            now = datetime.now(UTC) - timedelta(days=365)
            if action != "GetSystemDateAndTime" and not signed(request, now):
                return self.answer(
                    400, "<s:Fault><s:Code><s:Value>ter:NotAuthorized</s:Value></s:Code></s:Fault>"
                )
            if (self.path == "/onvif/Media") != (action in ("GetProfiles", "GetStreamUri")):
                return self.answer(404, "")
            self.answer(200, answers(now, request.findtext(".//{*}ProfileToken"))[action])

        def answer(self, status, inner):
            names = (
                'xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns="http://www.onvif.org/ver10/schema"'
            )
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f"<s:Envelope {names}><s:Body>{inner}</s:Body></s:Envelope>".encode())

    def signed(request, now):
        nonce, created, proof = (
            request.findtext(f".//{{*}}{name}", "") for name in ("Nonce", "Created", "Password")
        )
        right = hashlib.sha1(base64.b64decode(nonce) + (created + password).encode()).digest()
        return base64.b64decode(proof) == right and abs(datetime.fromisoformat(created) - now) < timedelta(
            seconds=9
        )

    def answers(now, token):
        clock = "".join(
            f"<{n}>{getattr(now, n.lower())}</{n}>"
            for n in ("Year", "Month", "Day", "Hour", "Minute", "Second")
        )
        profiles = (
            f'<Profiles token="{name}"><VideoSourceConfiguration><SourceToken>{channel}</SourceToken>'
            f"</VideoSourceConfiguration><VideoEncoderConfiguration><Resolution><Height>{rows}</Height>"
            "</Resolution></VideoEncoderConfiguration></Profiles>"
            for name, (channel, rows) in PROFILES.items()
        )
        return {
            "GetSystemDateAndTime": f"<UTCDateTime>{clock}</UTCDateTime>",
            "GetCapabilities": "<Media><XAddr>http://inner.invalid/onvif/Media</XAddr></Media>",
            "GetProfiles": "".join(profiles),
            "GetStreamUri": f"<MediaUri><Uri>rtsp://inner.invalid:{rtsp_port}/{token}</Uri></MediaUri>",
        }

    return Recorder
