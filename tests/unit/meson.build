# SPDX-License-Identifier: MIT

# NAME.c is a cmocka program, run on the host under ASan and UBSan. Its line gives what it needs
# beside libnpusim and the references: 'NAME': {'sources': files(...), 'dependencies': [...]}
unit_tests = {
  'residency': {
    'sources': files('sram/model.c', '../../tools/bench/sharing_trace.c'),
    'dependencies': [residency_dep, declare_dependency(include_directories: '../../tools/bench')],
  },
  'device_arbiter': {},
  'device_array': {},
  'device_faults': {},
  'device_host': {},
  'device_jobs': {},
  'device_keys': {},
  'device_registers': {},
  'device_sram': {},
  'timing': {},
  'npy': {'sources': files('../fuzz/npy.c'), 'dependencies': [npy_dep]},
}

unit_dependencies = [dependency('cmocka'), npusim_dep, ref_dep, m_dep]
unit_common = static_library(
  'unit_common',
  'common/product.c',
  'common/rig.c',
  dependencies: unit_dependencies,
  build_by_default: false,
)
foreach name, needs : unit_tests
  executable(
    name,
    name + '.c',
    needs.get('sources', []),
    include_directories: [npusim_private, 'common'],
    link_with: unit_common,
    dependencies: unit_dependencies + needs.get('dependencies', []),
    build_by_default: false,
  )
endforeach
