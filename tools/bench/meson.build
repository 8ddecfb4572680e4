# SPDX-License-Identifier: MIT

# The selftests of sharing run the same work.
sharing_dep = declare_dependency(
  link_with: static_library(
    'sharing',
    'sharing_crowd.c',
    'sharing_net.c',
    dependencies: [tool_dep, threads_dep],
  ),
  include_directories: '.',
  dependencies: [tool_dep, threads_dep],
)
executable('npu-bench-sharing', 'sharing.c', 'sharing_trace.c', dependencies: [sharing_dep, m_dep])

executable('npu-bench-packing', 'packing.c', dependencies: tool_dep)
executable('npu-bench-waits', 'waits.c', dependencies: tool_dep)
executable('npu-bench-wide', 'wide.c', dependencies: tool_dep)

# run.py compiles the other peers, once it has fetched their libraries.
executable('npu-bench-nvme', 'peers/nvme.c', dependencies: tool_dep)
