"""Load a recording into MNE-Python, with the EEG of the same file if its stream is named.

pip install mne
python load_into_mne.py RECORDING.xdf [STREAM]
"""

import sys

import gazed

raw = gazed.read(sys.argv[1]).to_mne(*sys.argv[2:])
print(raw, raw.annotations, sep="\n")
