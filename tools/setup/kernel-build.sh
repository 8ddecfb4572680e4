#!/bin/bash
# SPDX-License-Identifier: MIT
#
# usage: kernel-build.sh DIR debug|small [SOURCE]
# Build a kernel from SOURCE or from Debian's, and leave in DIR what kernel.sh describes.

# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=tools/setup/kernel-debug.conf
. "$setup_dir/kernel-$2.conf"

source=${3:-}

# Roughly what the options compile, for the progress report.
expected_objects=1500

kbuild() {
	MAKEFLAGS='' make -C source -j"$(nproc)" KBUILD_BUILD_USER=libnpu KBUILD_BUILD_HOST=npu-vm "$@"
}

download() {
	start_download Debian "$suite"
	private_apt apt-get download "linux-source-$series" ||
		die "cannot get Linux $series from $suite: name another source with DEBUG_KERNEL_SRC"
}

unpack() {
	if [ -n "$source" ]; then
		unpack_release "$source" source
		[ -d source/drivers/accel ] || die "$source is not the source of Linux 6.12 or later"
	else
		# These are a third of the tree.
		unpack_kernel_source "$series" --exclude='drivers/gpu/drm/amd/include/asic_reg' \
			--exclude='arch/*/boot/dts'
	fi
	ln -sfn source headers

	# pciehp takes this lock and pci_rescan_remove_lock in both orders whenever a device is
	# unplugged. Lockdep would report that, and then check nothing more.
	sed -i 's/init_rwsem(&ctrl->reset_lock);/& lockdep_set_novalidate_class(\&ctrl->reset_lock);/' \
		source/drivers/pci/hotplug/pciehp_hpc.c
}

configure() {
	local ignored

	printf 'CONFIG_%s\n' "${options[@]}" | sed '/=/!s/$/=y/' >wanted.config
	kbuild tinyconfig
	sed -E 's/(.*)=n$/# \1 is not set/' wanted.config >>source/.config
	kbuild olddefconfig
	ignored=$(grep -v '=n$' wanted.config | grep -vxFf source/.config || true)
	[ -z "$ignored" ] || die "this Linux does not take these options: $ignored"
}

compile() {
	local release line objects=0

	kbuild bzImage modules | while IFS= read -r line; do
		[[ $line != "  CC "* ]] || ((++objects))
		progress "$line" "$objects" "$expected_objects"
	done
	ln -sfn source/arch/x86/boot/bzImage bzImage
	objcopy --strip-all source/vmlinux vmlinux

	release=$(cat source/include/config/kernel.release)
	kbuild INSTALL_MOD_PATH="$PWD/root" DEPMOD=/sbin/depmod modules_install
	ln -sfn "root/lib/modules/$release" modules
}

enter "$1"
[ -n "$source" ] || step download "downloading Linux $series"
step unpack "unpacking ${source:-Linux $series}"
step configure "configuring the $2 kernel"
step compile "compiling the $2 kernel (several minutes, once)"
rm -rf download apt
touch ready
