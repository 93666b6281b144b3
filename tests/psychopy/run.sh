#!/bin/sh
# Tests the light client in a real PsychoPy under Xvfb. Arguments go to pytest.
#
# Run it with gazed's own environment active. The first run installs PsychoPy (1.5 GB) into
# $PSYCHOPY_VENV, using $PSYCHOPY_PYTHON. On Debian it needs:
#   apt-get install xvfb xdotool libgl1-mesa-dri libglu1-mesa libxtst6
set -eu
cd "$(dirname "$0")/../.."
export PSYCHOPY_VENV="${PSYCHOPY_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/gazed-psychopy}"
pip="$PSYCHOPY_VENV/bin/pip"
[ -x "$pip" ] || "${PSYCHOPY_PYTHON:-python}" -m venv "$PSYCHOPY_VENV"
"$pip" install --quiet "psychopy==2026.2.*"

# As a user would. It must add itself and change nothing else, OpenCV least of all.
others() {
    "$pip" list --format=freeze --exclude gazed-client
    cat "$PSYCHOPY_VENV"/lib/python*/site-packages/cv2/*.so | cksum
}
"$pip" uninstall --quiet --yes gazed-client 2>/dev/null
before=$(others)
"$pip" install --quiet ./client
[ "$before" = "$(others)" ] || { echo "The light client changed other packages." >&2; exit 1; }

xvfb-run --auto-servernum --server-args="-noreset -screen 0 1280x1024x24" \
    python -m pytest -s tests/psychopy/in_psychopy.py "$@"
