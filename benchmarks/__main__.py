"""Every benchmark in turn. It takes about two hours on two cores, and needs the peers and wrk."""

import subprocess
import sys

from benchmarks.sets import parser

ON_REAL_RATINGS = ("accuracy", "cold", "live", "papers", "training", "routes", "load")
ON_GENERATED_RATINGS = ("importing", "store", "sizing", "soak")

folder = parser(__doc__).parse_args().data
for name in ON_REAL_RATINGS + ON_GENERATED_RATINGS:
    print(f"\n## {name}", flush=True)
    arguments = [folder] if name in ON_REAL_RATINGS else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
