# SPDX-License-Identifier: MIT

# ONNX Runtime hands a plug-in all its functions, so there is nothing of it to link.
shared_module(
  'onnxruntime-npu',
  'graph.c',
  'match.c',
  'pool.c',
  'prepare.c',
  'provider.c',
  'run.c',
  c_args: [
    '-isystem' + get_option('onnxruntime_include'),
    '-DVERSION="@0@"'.format(meson.project_version()),
  ],
  dependencies: [libnpu_dep, m_dep],
  kwargs: plugin_arguments,
)
