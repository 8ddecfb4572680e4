#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: module.sh HEADERS DIR [KBUILD_ARGUMENT]...
# Build the driver against HEADERS, with its objects in DIR, and leave DIR/npu.ko.

set -euo pipefail

headers=$(realpath "$1")
dir=$(realpath -ms "$2")
shift 2

# Kbuild cannot work in a path with such characters as spaces, and the cache's has none.
if [[ $dir == *[^[:alnum:]/._+-]* ]]; then
	elsewhere=$NPU_CACHE/modules/$(sha256sum <<<"$dir" | cut -c-12)
	[ -L "$dir" ] || rm -rf "$dir" "$elsewhere"
	mkdir -p "$elsewhere" "$(dirname "$dir")"
	ln -sfn "$elsewhere" "$dir"
	dir=$elsewhere
fi

# Kbuild in 6.12 writes its objects beside the sources, so it gets a tree of links to them.
mkdir -p "$dir"
dir=$(realpath "$dir")
find "$dir" -xtype l -delete
find Kbuild drivers uapi -type f \( -name '*.[ch]' -o -name Kbuild -o -name Makefile \) \
	! -name '*.mod.c' -print0 | while IFS= read -rd '' file; do
	[ ! "$dir/$file" -ef "$file" ] || continue
	mkdir -p "$(dirname "$dir/$file")"
	ln -sfr "$file" "$dir/$file"
done

# Warnings and debugging information name files from the top of the checkout.
flags="-g -fdebug-prefix-map=$headers=. -fdebug-prefix-map=$dir=. -ffile-prefix-map=$dir/="
MAKEFLAGS='' make -s -j"$(nproc)" -C "$headers" M="$dir" CONFIG_DEBUG_INFO_BTF_MODULES= \
	KCFLAGS="$flags ${CI:+-Werror}" "$@" modules 2>&1 |
	# Without BTF, pahole is not used.
	sed -e '/^warning: pahole version differs/,+2d' -e "s|$dir/||g" >&2

cp "$dir/drivers/accel/npu/npu.ko" "$dir/"
