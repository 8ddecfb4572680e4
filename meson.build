# SPDX-License-Identifier: MIT
project(
  'libnpu',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0.1',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
if host_machine.endian() != 'little'
  error('libnpu needs a little-endian machine')
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  # Results are specified bit for bit: the compiler may not fuse a multiply and an add.
  '-ffp-contract=off',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wvla',
  language: 'c',
)

uapi_dep = declare_dependency(include_directories: 'uapi')
threads_dep = dependency('threads')
m_dep = cc.find_library('m')

subdir('lib/npusim')
subdir('lib/residency')
subdir('lib/npu')

configure_file(
  input: 'tools/install/checkout.pc.in',
  output: 'libnpu.pc',
  configuration: {
    'VERSION': meson.project_version(),
    'SOURCE': meson.project_source_root().replace(' ', '\\ '),
    'BUILD': meson.project_build_root().replace(' ', '\\ '),
  },
)

plugin_arguments = {
  'gnu_symbol_visibility': 'hidden',
  # The device's threads can outlive a dlclose().
  'link_args': '-Wl,-z,nodelete',
  # $ORIGIN is of no use when a plug-in is loaded through a link.
  'build_rpath': meson.project_build_root() / 'lib/npu',
  'install': true,
  'install_dir': get_option('libdir') / 'libnpu',
}
if get_option('onnxruntime_include') != ''
  subdir('lib/onnxruntime')
endif
if get_option('ggml_source') != ''
  subdir('lib/ggml')
endif

subdir('tools/npu')
subdir('tools/examples')
subdir('tools/bench')
subdir('tests')
