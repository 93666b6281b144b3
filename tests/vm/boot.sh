# The guest installs gazed as its user `lab`, and goes through the steps of this boot.
set -eu
venv=/home/lab/venv
[ -e $venv/bin/gazed ] ||
    runuser -u lab -- $venv/bin/pip install --quiet --no-index --find-links /mnt/wheels gazed
exec $venv/bin/python -u /mnt/in_guest.py
