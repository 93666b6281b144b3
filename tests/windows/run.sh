#!/bin/sh
# Runs gazed in Windows' own Python under Wine. Arguments replace the choice of tests.
#
# Run it with gazed's own environment active. It needs micromamba and uv, and on Debian:
#   apt-get install --no-install-recommends wine wine64 binutils iproute2
# The first run installs Python and gazed's dependencies into $GAZED_WINE.
set -eu
cd "$(dirname "$0")/../.."
export GAZED_WINE="${GAZED_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/gazed-wine}"
export WINEPREFIX="$GAZED_WINE/prefix" WINEDEBUG=-all PATH="$PATH:/usr/lib/wine"
# Wine's own C library lacks functions that NumPy needs.
export WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"
export WINEPATH="Z:$GAZED_WINE/win;Z:$GAZED_WINE/win/Library/bin"

[ -e "$GAZED_WINE/win/python.exe" ] ||
    micromamba create --quiet --yes --prefix "$GAZED_WINE/win" --channel conda-forge \
        --platform win-64 python=3.11
"${UV:-uv}" pip install --quiet --python-platform windows --python-version 3.11 \
    --target "$GAZED_WINE/win/Lib/site-packages" --constraint constraints.txt \
    --reinstall-package gazed .
# Polars needs this function, which Wine 8 has only under an older name.
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$GAZED_WINE/random.def"
ld -m i386pep --shared --entry 0 "$GAZED_WINE/random.def" -o "$GAZED_WINE/win/bcryptprimitives.dll"

# In a network of its own, which Wine's server must share. Its first process starts Wine's
# services, which would keep a test's pipes open.
exec unshare --map-root-user --net sh -ec '
    ip link set lo up
    mkdir -p "$WINEPREFIX"
    wineserver --persistent 2>/dev/null
    trap "wineserver --kill" EXIT
    wine64 wineboot >/dev/null 2>&1
    [ $# != 0 ] || set -- @tests/windows/chosen.txt
    python -m pytest -p tests.windows.wine "$@"
' - "$@"
