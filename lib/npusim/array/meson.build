# SPDX-License-Identifier: MIT
array_sources = files(
  'array.c',
  'block.c',
  'check.c',
  'deep.c',
  'format.c',
  'matmul.c',
  'operands.c',
  'pack.c',
  'plan.c',
  'rowwise.c',
  'workers.c',
)

array_isas = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mbmi2']
  array_isas += {
    'avx2': avx2 + ['-DISA_AVX2'],
    'avx512': avx2 + ['-DISA_AVX512', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vnni'],
  }
endif

# Lanes wrap around as the hardware's do, and wide vectors never cross a call.
vector_args = ['-fwrapv', '-Wno-psabi']
# Tracking each variable through the unrolled loops, for a debugger or a sanitizer, takes minutes.
vector_args += get_option('debug') ? ['-g1'] : []
if get_option('b_sanitize').contains('address')
  vector_args += [
    '-fno-sanitize=null,alignment,pointer-overflow,object-size',
    '-fno-sanitize-address-use-after-scope',
  ]
endif

# Activations are chains of operations too long for the host to overlap, unless the compiler
# interleaves them. That would only make the kernels spill their sums.
interleaving = cc.get_id() == 'gcc' ? ['-fschedule-insns', '-fsched-pressure'] : []
vector_parts = {
  'array': {
    'args': [],
    'sources': files(
      'vector/depthwise.c',
      'vector/fetch.c',
      'vector/finishing.c',
      'vector/gguf.c',
      'vector/grid.c',
      'vector/input.c',
      'vector/isa.c',
      'vector/kernels.c',
      'vector/output.c',
      'vector/pack.c',
      'vector/patches.c',
      'vector/quantize.c',
      'vector/targets.c',
      'vector/thin.c',
    ),
  },
  'activations': {'args': interleaving, 'sources': files('vector/rowwise.c', 'vector/write.c')},
}

array_libs = []
foreach isa, isa_args : array_isas
  foreach name, part : vector_parts
    array_libs += static_library(
      name + '-' + isa,
      part['sources'],
      c_args: npusim_args + vector_args + isa_args + part['args'],
      include_directories: npusim_private,
      dependencies: uapi_dep,
      pic: true,
    )
  endforeach
endforeach
