#!/bin/sh
# Tests the built wheel in a real PsychoPy under Xvfb. Arguments go to pytest.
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

wheels=$(mktemp -d)
trap 'rm -r "$wheels"' EXIT
python -m pip wheel --quiet --no-deps --wheel-dir "$wheels" .
"$pip" install --quiet --no-deps --ignore-requires-python --force-reinstall "$wheels"/gazed-*.whl

xvfb-run --auto-servernum --server-args="-noreset -screen 0 1280x1024x24" \
    python -m pytest -s tests/psychopy/in_psychopy.py "$@"
