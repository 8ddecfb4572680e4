# SPDX-License-Identifier: GPL-2.0-or-later
#
# Read by QEMU's build, not ours: this directory becomes its hw/npu/, with libnpusim.a added.

npusim = cc.find_library('npusim', dirs: meson.current_source_dir(), static: true)

system_ss.add(when: 'CONFIG_PCI_EXPRESS', if_true: [npusim, files('npu.c', 'npu-dma.c', 'npu-link.c')])
