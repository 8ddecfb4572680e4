# SPDX-License-Identifier: MIT

# Where a test runs: "guest" and then npu-vm's options, or the host's NPU_DEVICE. A place with
# "{isa}" in it stands for one place for each instruction set that the host has. Tests that name the
# same place share a boot.
guest = 'guest'
guest_iommu = 'guest --iommu'
guest_two_devices = 'guest --device= --device='
guest_each_isa = 'guest --device isa={isa}'
guest_control = 'guest --control'
# For the tests that need the debug kernel's options. All others run on both kernels.
guest_debug = 'guest --kernel debug'
# The stock guest, with 2,000 signals a second from the moment that a test opens the device.
signals = 'signals'
sim = 'sim'
sim_each_isa = 'sim:isa={isa}'

# NAME.c is a program on kselftest_harness.h: 'NAME': [PLACE, ...]
selftests = {
  'kunit': [guest_debug],
  'uapi_arguments': [guest],
  'uapi_bind': [guest, guest_iommu],
  'uapi_cgroup': [guest],
  'uapi_failure': [guest],
  'uapi_high_memory': ['guest --memory 6G'],
  'uapi_lifetime': ['guest --iommu --cpus 2'],
  'uapi_mmap': [guest],
  'uapi_seal': [guest, guest_iommu],
  'uapi_visibility': [guest],
  'arbitration': [guest],
  'sram': [guest, guest_iommu, sim],
  'sram_sharing': [guest],
  'arithmetic': [
    guest_each_isa,
    guest_each_isa + ' --iommu',
    sim_each_isa,
    'sim:threads=3,sram-kib=64',
    'sim:preset=tpu-v1,threads=2,activation-kib=64',
  ],
  'arithmetic_edges': [guest_each_isa, guest_iommu, sim_each_isa, signals],
  'arithmetic_refusals': [guest, sim, signals],
  'clocked': [sim],
  'prediction': [
    guest,
    'guest --device engine=clocked,rows=24,cols=10,weight-buffers=1,sram-kib=8',
    'sim:sram-kib=16,activation-kib=64',
    'sim:preset=tpu-v1,threads=2',
  ],
  'lib_call': [guest, sim, signals],
  'lib_device': [guest, sim, signals],
  'lib_dmabuf': [guest, guest_iommu, signals],
  'lib_leaks': [guest, sim],
  'lib_memory': [guest, guest_iommu, sim, signals],
  'lib_no_device': ['guest --no-device'],
  'lib_program': [guest, sim, signals],
  'lib_queue': [guest, sim, signals],
  'lib_sync': [guest, signals],
  'lib_two_devices': [guest_two_devices],
  'lib_weights': ['guest --device sram-kib=256', 'signals --device sram-kib=256', 'sim:sram-kib=256'],
  'failed_allocations': [guest_debug],
  'faults': [guest_control],
  'faults_lifetime': [guest_control + ' --iommu'],
  'isolation': [guest, guest_iommu],
  'random_ioctls': [guest],
  'soak': [guest_control],
  # Last, because a guest that has been in S3 no longer hears of AER errors.
  'power': [guest_control],
  'vm_control': [guest_control],
}

selftest_common = files(
  'common/draw.c',
  'common/faults.c',
  'common/files.c',
  'common/gate.c',
  'common/jobs.c',
  'common/operation.c',
  'common/process.c',
  'common/raw.c',
  'common/require.c',
  'common/trial.c',
  'common/vm.c',
)

# The harness defines a fixture's functions with no prototypes.
kselftest_dep = declare_dependency(
  compile_args: ['-isystem' + get_option('kselftest_dir'), '-Wno-missing-prototypes'],
)
selftest_dependencies = [
  kselftest_dep,
  libnpu_dep,
  libdrm_dep,
  uapi_dep,
  ref_dep,
  sharing_dep,
  threads_dep,
  m_dep,
]
selftest_library = static_library(
  'selftest',
  selftest_common,
  dependencies: selftest_dependencies,
  build_by_default: false,
)

selftest_places = []
foreach name, places : selftests
  assert(places.length() > 0, name + ' has no place to run')
  executable(
    name,
    name + '.c',
    link_with: selftest_library,
    dependencies: selftest_dependencies,
    build_by_default: false,
  )
  foreach place : places
    selftest_places += name + ' ' + place
  endforeach
endforeach

# For tests/run.py.
configure_file(output: 'places.txt', command: ['printf', '%s;', selftest_places], capture: true)
