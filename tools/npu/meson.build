# SPDX-License-Identifier: MIT

# The .npy reader stands alone, so that a fuzzer can link it.
npy_dep = declare_dependency(
  link_with: static_library('npy', 'npy.c', dependencies: m_dep),
  include_directories: '.',
  dependencies: m_dep,
)

tool_dep = declare_dependency(
  link_with: static_library(
    'tool',
    'output.c',
    'tool.c',
    'workload.c',
    'workload_data.c',
    'workload_job.c',
    dependencies: libnpu_dep,
  ),
  dependencies: [libnpu_dep, npy_dep],
)

executable(
  'npu',
  'bench.c',
  'estimate/estimate.c',
  'estimate/print.c',
  'estimate/roofline.c',
  'estimate/sweep.c',
  'estimate/topology.c',
  'info.c',
  'inspect/check.c',
  'inspect/common.c',
  'inspect/coredump.c',
  'inspect/decode.c',
  'inspect/disasm.c',
  'inspect/listing.c',
  'inspect/overlap.c',
  'inspect/profile.c',
  'inspect/session.c',
  'inspect/timeline.c',
  'inspect/top.c',
  'inspect/trace.c',
  'inspect/usage.c',
  'json_output.c',
  'main.c',
  'matmul.c',
  'parameter.c',
  'product.c',
  'report.c',
  c_args: '-DVERSION="@0@"'.format(meson.project_version()),
  dependencies: [
    tool_dep,
    npu_log_dep,
    npusim_dep,
    cc.find_library('csv'),
    dependency('json-c'),
    dependency('libdrm'),
  ],
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
