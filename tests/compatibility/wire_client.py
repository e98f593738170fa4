"""The client that release 1's manual gave. Users have copies of it, so every later agent must serve it."""

import base64
import json
import sys
import uuid
from pathlib import Path

from websockets.sync.client import connect

address, _, secrets = sys.argv[1].partition("#token=")
run, spec, weights = uuid.uuid4().hex, json.loads(Path(sys.argv[2]).read_text()), b""
with connect(address.replace("http", "ws", 1) + "ws") as agent:
    agent.send(json.dumps({"type": "hello", "version": 1, "token": secrets.split("&")[0], "client": uuid.uuid4().hex}))
    agent.send(json.dumps({"type": "submit", "run": run, "device": "auto", "spec": spec}))
    agent.send(json.dumps({"type": "subscribe", "run": run, "from": 0}))
    for reply in map(json.loads, agent):
        event = reply.get("event", {})
        if reply["type"] == "refused" or event.get("type") in ("diverged", "cancelled", "failed"):
            sys.exit((event or reply)["message"])
        if event:
            print(event["seq"], event["type"], event.get("losses", [""])[-1])
        if event.get("type") == "finished":
            agent.send(json.dumps({"type": "fetch", "digest": event["weights"], "part": 0}))
        if reply["type"] == "blob":
            weights += base64.b64decode(reply["data"])
            if reply["part"] + 1 == reply["parts"]:
                Path("weights.safetensors").write_bytes(weights)
                break
            agent.send(json.dumps({"type": "fetch", "digest": reply["digest"], "part": reply["part"] + 1}))
