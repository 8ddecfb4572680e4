#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: initramfs.sh OUTPUT KERNEL_DIR INIT [DRIVER]
# Pack the guest's first process, the driver, and the modules that must be loaded before it.

set -euo pipefail

output=$1 kernel=$2 init=$3 driver=${4:-}
release=$(basename "$(readlink "$kernel/modules")")
stage=$output.d

rm -rf "$stage"
mkdir -p "$stage"/{dev,guest,host,modules}
cp "$init" "$stage/init"
needed=()
if [ -n "$driver" ]; then
	objcopy --strip-debug "$driver" "$stage/npu.ko"
	IFS=, read -ra needed < <(/sbin/modinfo -F depends "$driver")
fi

/sbin/modprobe -C /dev/null -d "$kernel/root" -S "$release" --show-depends -a \
	9pnet_virtio 9p vgem "${needed[@]}" |
	awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", ++count, $2 }' |
	while read -r position path; do
		module=$stage/modules/$position-$(basename "$path" .xz)
		xz -dcf "$path" >"$module"
		# Checking BTF and signatures is most of what a module costs an emulated CPU.
		objcopy --strip-debug -R .BTF -R .BTF.base "$module"
	done

(cd "$stage" && find . | cpio --quiet -o -H newc -R 0:0) >"$output.tmp"
mv "$output.tmp" "$output"
rm -r "$stage"
