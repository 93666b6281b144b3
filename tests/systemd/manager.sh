#!/bin/sh
# Runs a command beside a real `systemd --user`, as the first process of new namespaces.
# Usage: manager.sh UNIT_FOLDER COMMAND...
set -eu
units=$1
shift
ip link set lo up
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/systemd/system /run/user/0
# Sandboxing needs these nodes where the system's manager would have made them.
ln -s /run/user/0/systemd/inaccessible /run/systemd/inaccessible
for target in default basic sockets timers paths shutdown; do
    printf '[Unit]\nDefaultDependencies=no\n' > "$units/$target.target"
done
export XDG_RUNTIME_DIR=/run/user/0 SYSTEMD_UNIT_PATH="$units"
/lib/systemd/systemd --user &
until systemctl --user show --property=Version 2>/dev/null; do
    kill -0 $!
    sleep 0.05
done
"$@"
