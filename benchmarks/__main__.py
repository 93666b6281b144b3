"""The speed benchmarks, one after another. Run them on an idle machine.

    python -m benchmarks [DATA_FOLDER]

With the data folder, the pupil detector and the mappers are measured on real data too.
"""

import subprocess
import sys

data = sys.argv[1:2]
runs = [["latency"], ["promptness"], ["crossings"], ["offline"]]
if data:
    runs += [
        ["detector", *data],
        ["importing", *data],
        ["eyelink", *data],
        ["reflections", *data],
        ["tags", *data],
        ["mappers", *data, "kinds"],
    ]
for name, *arguments in runs:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
