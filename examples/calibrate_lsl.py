"""Calibrate with only pylsl. The daemon needs `markers = "stimulus"` and `outlets = true` in [lsl].

python calibrate_lsl.py [SECONDS_PER_TARGET]
"""

import json
import sys
import time

import pylsl

seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 2.0
markers = pylsl.StreamOutlet(pylsl.StreamInfo("stimulus", "Markers", 1, 0, "string", "example"))
found = pylsl.resolve_byprop("name", "gazed.results", timeout=30)
results = pylsl.StreamInlet(found[0] if found else sys.exit("There is no stream gazed.results."))
results.open_stream(30)


def send(cmd, **keys):
    markers.push_sample([json.dumps({"cmd": cmd, **keys})])


def wait_for(topic, timeout_s):
    while sample := results.pull_sample(timeout_s)[0]:
        message = json.loads(sample[0])
        if message["topic"] == "command.error":
            sys.exit(message["error"])
        if message["topic"] == topic:
            return message
    return None


# LSL drops markers until gazed has connected, so ask until it answers.
for _ in range(30):
    send("calibrate")
    if wait_for("calibration.state", 1):
        break
else:
    sys.exit("gazed is not taking markers from the stream `stimulus`.")

for y in 0.1, 0.5, 0.9:
    for x in 0.1, 0.5, 0.9:
        print(f"Draw the target at ({x}, {y}) here, and flip the screen.")
        send("target", x=x, y=y)
        time.sleep(seconds)
send("finish")

result = wait_for("calibration.result", 60) or sys.exit("No result came.")
if not result["accepted"]:
    sys.exit(" ".join(result["reasons"]))
print(f"Calibrated to {result['error_deg']:.2f} degrees.")
