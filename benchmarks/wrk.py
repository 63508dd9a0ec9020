"""Load from wrk: one thread, 64 connections."""

import json
import re
import subprocess
import tempfile
from typing import NamedTuple

CONNECTIONS = 64
_SCRIPT = """
local paths, users, items, n = {%s}, {%s}, {%s}, 0
request = function()
  n = n %% #paths + 1
  if math.random() >= %f then return wrk.format("GET", paths[n]) end
  local rating = '{"user": "%%d", "item": "%%d", "rating": 4}'
  local body = rating:format(users[math.random(#users)], items[math.random(#items)])
  return wrk.format("POST", "/ratings", nil, body)
end
done = function(summary, latency)
  print("latency", latency:percentile(50), latency:percentile(99))
end
"""


class Load(NamedTuple):
    rate: float
    median: int  # microseconds
    p99: int


def ask(url, key, given, paths, write_share=0.0, rate=None, seconds=2):
    """Ask for the paths in turn, as fast as they are answered or at about `rate` a second.

    Writes rate a random one of the sampled items, as one of the users who are asked about.
    """
    lists = (",".join(map(json.dumps, values)) for values in (paths, given.users, given.items))
    script = _SCRIPT % (*lists, write_share)
    if rate:
        script += f"delay = function() return math.random(0, {round(2000 * CONNECTIONS / rate) - 1}) end"
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"]
    headers = [f"-HAuthorization: Bearer {key}", "-HContent-Type: application/json"]
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        print(script, file=file, flush=True)
        report = subprocess.check_output(["wrk", *options, "-s", file.name, *headers, url], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    latencies = re.search(r"latency\s+(\d+)\s+(\d+)", report).groups()
    return Load(float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), *map(int, latencies))
