# SPDX-License-Identifier: MIT
# The driver's SRAM policy, built for userspace. include/ stands in for the kernel headers it uses.
residency_dep = declare_dependency(
  sources: files('../../drivers/accel/npu/npu_residency.c'),
  include_directories: include_directories('include', '../../drivers/accel/npu'),
)
