# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# Builds the driver out of tree: make -C KDIR M=$PWD

export CONFIG_DRM_ACCEL_NPU := m

# In a kernel tree, npu_accel.h lies beside the "drm.h" that it includes.
subdir-ccflags-y += -I$(src)/uapi -idirafter $(srctree)/include/uapi/drm

obj-m += drivers/accel/npu/
