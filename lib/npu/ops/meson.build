# SPDX-License-Identifier: MIT
npu_sources += files('command.c', 'matmul.c', 'pack.c', 'training.c')
