# SPDX-License-Identifier: MIT
#
# The references take libnpu's descriptors, and use nothing else of libnpu or the device.

ref_include = include_directories('..', '../../lib/npu/include')
ref_lib = static_library(
  'ref',
  files(
    'activation.c',
    'elements.c',
    'gguf.c',
    'numbers.c',
    'output.c',
    'product.c',
    'quantize.c',
    'training.c',
    'weights.c',
  ),
  include_directories: ref_include,
  dependencies: m_dep,
  build_by_default: false,
)

ref_dep = declare_dependency(link_with: ref_lib, include_directories: ref_include)
