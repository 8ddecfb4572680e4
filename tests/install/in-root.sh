#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: in-root.sh KERNEL_ROOT
# The part of test_packages.py that runs in the throwaway root. It writes /work/report.

set -euo pipefail
cd /work

kernel=$1
release=$(ls "$kernel/lib/modules")
module=/lib/modules/$release/updates/dkms/npu.ko
export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin HOME=/work
unset NPU_CACHE XDG_CACHE_HOME

mkdir -p "/lib/modules/$release"
cp "$kernel/boot/config-$release" /boot/
ln -s "$kernel/usr/src/linux-headers-$release" "/lib/modules/$release/build"
apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
	./*.deb libc6-dev libelf1 mount pkgconf udev

# shellcheck disable=SC2046 # the flags are words
cc first.c -o first $(pkg-config --cflags --libs libnpu)
chown nobody .
as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
{
	NPU_DEVICE=sim "${as_user[@]}" ./first
	"${as_user[@]}" npu-vm -- ./first
	# DKMS's module in place of the one that npu-vm brings, and udev's view of its device.
	"${as_user[@]}" npu-vm -- sh -ec "
		rmmod npu; insmod $module; ./first
		mount -t tmpfs run /run; udevadm test /sys/class/accel/accel0 >/dev/null 2>&1
		stat -c '%G %a' /dev/accel/accel0"
} </dev/null >report

apt-get purge -y libnpu0 libnpu-dev npu-dkms npu-tools npu-vm
{
	echo "left after purging:"
	find /usr /etc /var/lib/dkms -name 'npu*' -o -name 'libnpu*' -o -name '*-npu.*'
} >>report
