# SPDX-License-Identifier: MIT
npu_sources += files('command.c', 'estimate.c', 'matmul.c', 'pack.c', 'training.c')
