#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: module.sh HEADERS DIR [KBUILD_ARGUMENT]...
# Build the driver against HEADERS, with its objects in DIR, and leave DIR/npu.ko.

set -euo pipefail

headers=$1 dir=$2
shift 2

# Kbuild in 6.12 writes its objects beside the sources, so it gets a tree of links to them.
mkdir -p "$dir"
find "$dir" -xtype l -delete
find Kbuild drivers uapi -type f \( -name '*.[ch]' -o -name Kbuild -o -name Makefile \) \
	! -name '*.mod.c' -print0 | while IFS= read -rd '' file; do
	[ ! -L "$dir/$file" ] || continue
	mkdir -p "$(dirname "$dir/$file")"
	ln -sr "$file" "$dir/$file"
done

# Kbuild cannot work in a path with spaces, which the checkout's may have. This name has none.
exec 9<"$dir"
alias=/proc/self/fd/9
# Warnings and debugging information name files from the top of the checkout.
flags="-ffile-prefix-map=$alias/= -fdebug-prefix-map=$(realpath "$headers")=. ${CI:+-Werror}"
MAKEFLAGS='' make -s -j"$(nproc)" -C "$headers" M=$alias CONFIG_DEBUG_INFO_BTF_MODULES= \
	KCFLAGS="$flags" "$@" modules 2>&1 | sed "s|$alias/||g" >&2

built=$(sed "s|^$alias/||; s|\.o$|.ko|" "$dir/modules.order")
[ "$built" = npu.ko ] || cp "$dir/$built" "$dir/npu.ko"
touch "$dir/npu.ko"
