#!/bin/sh
# Installs gazed from a wheel and from a git URL, outside the checkout, and runs it there.
# Usage: install.sh [PYTHON_FOR_THE_WHEEL [PYTHON_FOR_GIT [PYTHON_FOR_THE_LIGHT_CLIENT]]]
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
printf '[multicast]\nResolveScope = machine\n[lab]\nKnownPeers = {127.0.0.1}\n[log]\nlevel = -3\n' > lsl.cfg
export LSLAPICFG="$scratch/lsl.cfg"

try() {
    "$1" -m venv --clear venv
    venv/bin/pip install --quiet "$2"
    venv/bin/gazed demo --exit | grep accepted
    rm -rf lab.toml units
    venv/bin/gazed init jazz-novo
    venv/bin/gazed units --output units | grep Wrote
    ls venv/lib/python*/site-packages/gazed/console/static/*.html
}

"${1:-python3}" -m pip wheel --quiet --no-deps "$checkout"
try "${1:-python3}" ./gazed-*.whl
try "${2:-python3}" "git+file://$checkout"

"${3:-python3}" -m venv --clear venv
venv/bin/pip install --quiet "git+file://$checkout#subdirectory=client"
venv/bin/python -c 'import gazed; print(gazed.Client, gazed.AsyncClient)'
