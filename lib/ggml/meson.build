# SPDX-License-Identifier: MIT

# The backend interface is not among the headers that ggml installs, so this needs its source.
ggml_source = get_option('ggml_source')
ggml_version = '.'.join(
  run_command(
    'sed', '-En', 's/^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ([0-9]+)\\)/\\2/p',
    ggml_source / 'CMakeLists.txt',
    check: true,
  ).stdout().split(),
)
ggml_dep = declare_dependency(
  compile_args: ['-isystem' + ggml_source / 'include', '-isystem' + ggml_source / 'src'],
  link_args: [get_option('ggml_base'), '-Wl,--allow-shlib-undefined'],
)

shared_module(
  'ggml-npu',
  'backend.c',
  'format.c',
  'matmul.c',
  'packed.c',
  'shared.c',
  c_args: '-DBUILT_FOR_GGML="@0@"'.format(ggml_version),
  dependencies: [ggml_dep, libnpu_dep, threads_dep, m_dep],
  kwargs: plugin_arguments,
)
