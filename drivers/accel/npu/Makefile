# SPDX-License-Identifier: GPL-2.0-only OR MIT

obj-$(CONFIG_DRM_ACCEL_NPU) += npu.o

npu-y := \
	npu_admin.o \
	npu_bo.o \
	npu_coredump.o \
	npu_device.o \
	npu_dma.o \
	npu_drv.o \
	npu_fence.o \
	npu_job.o \
	npu_pagetable.o \
	npu_pm.o \
	npu_prime.o \
	npu_queue.o \
	npu_residency.o \
	npu_sram.o \
	npu_stats.o \
	npu_status.o \
	npu_submit.o \
	npu_trace.o \
	npu_vm.o \
	npu_watchdog.o

npu-$(CONFIG_DRM_ACCEL_NPU_KUNIT_TEST) += \
	tests/npu_pagetable_test.o \
	tests/npu_residency_test.o

CFLAGS_npu_trace.o := -I$(src)
