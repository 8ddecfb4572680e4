#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: kernel-tree.sh TREE
# Copy the driver, its uAPI, documentation and selftests into Linux's source, or update them there.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

[ -f "$1/drivers/accel/Kconfig" ] || die "'$1' is not the source of Linux 6.12 or later"
tree=$(realpath "$1")
selftests=tools/testing/selftests/drivers/accel/npu
cd "$setup_dir/../.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage"/{drivers/accel,include/uapi,Documentation/accel/npu,"$selftests"}

cp -r drivers/accel/npu "$stage/drivers/accel/"
# Which interfaces this kernel has is found out in the same way as out of tree.
sed -n '/npu_compat\.h/,/^$/p' Kbuild >>"$stage/drivers/accel/npu/Makefile"
cp -r uapi/* "$stage/include/uapi/"

pages=(driver uapi sram hardware commands)
for page in "${pages[@]}"; do
	# The pages that stay behind cannot be linked to.
	perl -0pe 's{:doc:`(?:([^`<]*?)\s+<)?([\w-]+)>?`}{
		index(" '"${pages[*]}"' ", " $2 ") >= 0 ? $& : $1 // "libnpu\x27s $2.rst"}ge;
		s{(kernel-doc:: )uapi/}{$1include/uapi/}g' \
		"Documentation/$page.rst" >"$stage/Documentation/accel/npu/$page.rst"
done
cat >"$stage/Documentation/accel/npu/index.rst" <<EOF
.. SPDX-License-Identifier: MIT

============================
accel/npu systolic-array NPU
============================

.. toctree::

$(printf '   %s\n' "${pages[@]}")
EOF

cp -r tests/selftests/{Makefile,common,uapi_*.c} tests/ref "$stage/$selftests/"
rm "$stage/$selftests/ref/meson.build"
echo timeout=300 >"$stage/$selftests/settings"
printf 'CONFIG_%s=y\n' DRM DRM_ACCEL DRM_ACCEL_NPU DRM_VGEM UDMABUF DMABUF_HEAPS \
	DMABUF_HEAPS_SYSTEM MEMCG DEBUG_FS FTRACE ENABLE_DEFAULT_TRACERS >"$stage/$selftests/config"

# By content, so that Kbuild recompiles only what has changed.
rsync --recursive --checksum --prune-empty-dirs --exclude={'*.o','*.ko','*.mod*','.*'} \
	"$stage/" "$tree/"

# insert FILE LINE PATTERN: put LINE before the first line that matches, unless FILE has it.
insert() {
	grep -qxF -- "$2" "$tree/$1" || sed -i "0,\\|$3|s||$2\\n&|" "$tree/$1"
	grep -qxF -- "$2" "$tree/$1" || die "$tree/$1 has no place for the line: $2"
}
insert drivers/accel/Kconfig 'source "drivers/accel/npu/Kconfig"' '^source "drivers/accel/qaic'
insert drivers/accel/Makefile $'obj-$(CONFIG_DRM_ACCEL_NPU)\t\t+= npu/' '^obj-.*QAIC'
insert Documentation/accel/index.rst '   npu/index' '^   qaic/index'
insert tools/testing/selftests/Makefile 'TARGETS += drivers/accel/npu' '^TARGETS += drivers/'
