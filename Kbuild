# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# Builds the driver out of tree: make -C KDIR M=$PWD

export CONFIG_DRM_ACCEL_NPU := m
export CONFIG_DRM_ACCEL_NPU_KUNIT_TEST := $(filter y,$(CONFIG_KUNIT))

# In a kernel tree, npu_accel.h lies beside the "drm.h" that it includes.
subdir-ccflags-y += -I$(src)/uapi -idirafter $(srctree)/include/uapi/drm

# What npu_compat.h needs to know.
npu-kernel-has = $(shell grep -F '$(1)' $(srctree)/include/$(2))
subdir-ccflags-y += $(if $(call npu-kernel-has,bool use_64bit_seqno,linux/dma-fence.h),-DNPU_OLD_FENCE_SEQNO)
subdir-ccflags-y += $(if $(call npu-kernel-has,import_ns$(comma) __stringify,linux/module.h),-DNPU_OLD_IMPORT_NS)
subdir-ccflags-y += $(if $(call npu-kernel-has,drm_gem_huge_mnt_create,drm/drm_gem.h),,-DNPU_NO_HUGE_MNT)

obj-m += drivers/accel/npu/
