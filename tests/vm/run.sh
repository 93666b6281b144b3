#!/bin/sh
# Runs gazed's system unit on Debian 12's own kernel, in QEMU, with no network.
#
# Run it as root, on x86-64 with Python 3.11. On Debian it needs:
#   apt-get install --no-install-recommends qemu-system-x86 debootstrap e2fsprogs
# The first run installs Debian into $GAZED_VM. Each run boots a fresh copy of that.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
cache="${GAZED_VM:-${XDG_CACHE_HOME:-$HOME/.cache}/gazed-vm}"
packages=systemd-sysv,udev,dbus,kmod,sudo,python3-venv,v4l-utils,linux-image-amd64
mkdir -p "$cache"
cd "$cache"

if [ ! -d root ]; then
    rm -rf unfinished
    debootstrap --variant=minbase --include=$packages bookworm unfinished
    mv unfinished root
fi

rm -rf shared
mkdir shared
cp -r "$checkout/simulation" "$checkout"/tests/vm/* shared
"${PYTHON:-python3}" -m pip wheel --quiet --constraint "$checkout/constraints.txt" \
    --wheel-dir shared/wheels "$checkout"

# Compiling SciPy and the other libraries is far quicker here than under emulation.
rm -rf root/wheels
cp -r shared/wheels root/wheels
rm root/wheels/gazed-*.whl
chroot root sh -ec '
    id lab >/dev/null 2>&1 || useradd --create-home lab
    echo "lab ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/lab
    echo lab >/etc/hostname
    echo "127.0.0.1 localhost lab" >/etc/hosts
    runuser -u lab -- python3 -m venv /home/lab/venv
    runuser -u lab -- /home/lab/venv/bin/pip install --quiet --no-index --no-deps /wheels/*
    rm -r /wheels
'
cp shared/vm-test.service root/etc/systemd/system
ln -sf ../vm-test.service root/etc/systemd/system/multi-user.target.wants
trap 'rm -f disk.img' EXIT
mkfs.ext4 -q -F -d root disk.img 4G

# With -icount the guest's clock counts its instructions, so a busy host cannot make it miss a
# deadline. Nehalem is the oldest CPU that NumPy takes; NumPy crashes in QEMU 7's AVX2.
# With high-resolution timers, the guest's USB bus would interrupt it 8000 times a second.
echo "Booting. The guest's console is $cache/console.log."
timeout --foreground 3600 qemu-system-x86_64 -accel tcg -icount shift=0,sleep=off \
    -cpu Nehalem -smp 1 -m 2G -nodefaults -nic none -display none -serial file:console.log \
    -kernel root/boot/vmlinuz-* -initrd root/boot/initrd.img-* \
    -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off highres=off panic=-1' \
    -drive file=disk.img,format=raw,if=virtio,cache=unsafe \
    -virtfs local,path=shared,mount_tag=shared,security_model=none

[ -e shared/passed ] || tail -n 80 console.log
cat shared/results.txt
[ -e shared/passed ]
