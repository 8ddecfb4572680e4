# SPDX-License-Identifier: MIT
npusim_include = include_directories('include')
npusim_private = include_directories('.', 'include')

# The string instructions that GCC inlines take as long to start as a short row takes to copy.
npusim_args = cc.get_supported_arguments('-mstringop-strategy=libcall')

subdir('array')

npusim_lib = static_library(
  'npusim',
  'admin.c',
  'arbiter.c',
  'clocked/clocked.c',
  'clocked/grid.c',
  'clocked/ports.c',
  'config.c',
  'device.c',
  'engine.c',
  'fault.c',
  'mem.c',
  'parse.c',
  'queue.c',
  'regs.c',
  'sram.c',
  'timing.c',
  'tlb.c',
  'uselog.c',
  array_sources,
  c_args: npusim_args,
  link_whole: array_libs,
  include_directories: npusim_private,
  dependencies: [uapi_dep, threads_dep, m_dep],
  pic: true,
)

npusim_dep = declare_dependency(
  link_with: npusim_lib,
  include_directories: npusim_include,
  dependencies: [uapi_dep, threads_dep, m_dep],
)
