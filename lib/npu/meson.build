# SPDX-License-Identifier: MIT
npu_include = include_directories('include')
libdrm_dep = dependency('libdrm', version: '>= 2.4.109')

npu_sources = files(
  'call.c',
  'device.c',
  'dmabuf.c',
  'drm.c',
  'error.c',
  'history.c',
  'log.c',
  'memory.c',
  'pagemap.c',
  'program.c',
  'queue.c',
  'sampler.c',
  'sim/device.c',
  'sim/memory.c',
  'sim/queue.c',
  'sim/sram.c',
  'staging.c',
  'submit.c',
  'sync.c',
  'wait.c',
  'weights.c',
)

subdir('ops')

# libnpusim is not installed, so both libraries contain it whole.
npu_libs = both_libraries(
  'npu',
  npu_sources,
  c_args: ['-fno-semantic-interposition', '-fno-plt'],
  include_directories: [npu_include, npusim_include],
  dependencies: [uapi_dep, residency_dep, libdrm_dep, threads_dep, m_dep],
  link_whole: npusim_lib,
  link_args: ['-Xlinker', '--version-script=' + meson.current_source_dir() / 'libnpu.map'],
  link_depends: 'libnpu.map',
  version: meson.project_version(),
  install: true,
)

libnpu_dep = declare_dependency(
  link_with: npu_libs.get_shared_lib(),
  include_directories: npu_include,
)

# For the tools that read libnpu's log.
npu_log_dep = declare_dependency(include_directories: 'log')

install_headers('include/npu.h')
install_subdir('include/libnpu', install_dir: get_option('includedir'))

import('pkgconfig').generate(
  filebase: 'libnpu',
  name: 'libnpu',
  description: 'Quantized matrix multiplication on the NPU',
  libraries: ['-L${libdir}', '-lnpu'],
  libraries_private: [threads_dep, m_dep],
  requires_private: libdrm_dep,
)
