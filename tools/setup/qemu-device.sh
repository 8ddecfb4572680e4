#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: qemu-device.sh DIR LIBNPUSIM OUTPUT
# Link this checkout's device into the QEMU that qemu.sh built in DIR. Checkouts take turns with
# that tree, and each takes its own binary away.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

libnpusim=$(realpath "$2")
output=$(realpath -m "$3")

enter "$1"
export PYTHONPATH=$PWD/root/usr/lib/python3/dist-packages${PYTHONPATH:+:$PYTHONPATH}
"$setup_dir/qemu-tree.sh" src "$libnpusim"

status=0
ninja -C build qemu-system-x86_64 >device.log 2>&1 || status=$?
# Leave out Meson's report, and name the files that the user edits.
sed -En -e 's|\.\./src/hw/npu/([^/:]*:)|tools/qemu/\1|' \
	-e '/^FAILED|ERROR|: (In function|warning|error)/,${/^(cc |\[[0-9]+\/)/!p}' device.log >&2
[ "$status" -eq 0 ] || die "building the QEMU device failed; the log is $PWD/device.log"
if [ -n "${CI:-}" ] && grep -q 'hw/npu/.*: warning:' device.log; then
	# Or the next run would compile nothing, and pass.
	touch src/hw/npu/*.c
	die "the QEMU device compiles with warnings"
fi
mv build/qemu-system-x86_64 "$output.tmp"
mv "$output.tmp" "$output"
