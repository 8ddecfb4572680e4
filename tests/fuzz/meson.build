# SPDX-License-Identifier: MIT

# NAME.c is a libFuzzer target, which only clang can link. tests/apps/test_fuzzers.py runs them.
rig_dep = declare_dependency(
  include_directories: '../unit/common',
  link_with: unit_common,
  dependencies: unit_dependencies,
)
fuzz_targets = {
  'commands': {'dependencies': rig_dep},
  'npy': {'dependencies': npy_dep},
  'registers': {'dependencies': rig_dep},
  'scripts': {'dependencies': rig_dep},
  'topology': {
    'sources': files('../../tools/npu/estimate/topology.c'),
    'dependencies': [npy_dep, cc.find_library('csv')],
  },
}

foreach name, needs : fuzz_targets
  executable(
    name,
    name + '.c',
    needs.get('sources', []),
    dependencies: needs['dependencies'],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
