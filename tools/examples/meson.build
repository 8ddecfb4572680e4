# SPDX-License-Identifier: MIT
executable('npu-example-first', 'first.c', dependencies: libnpu_dep)
executable('npu-example-guide', 'guide.c', dependencies: [libnpu_dep, m_dep])

mlp_dep = declare_dependency(
  link_with: static_library('mlp', 'int8.c', 'mlp.c', 'sgd.c', dependencies: tool_dep),
  dependencies: tool_dep,
)
zlib_dep = dependency('zlib')

# The model's bytes, as C initializers.
foreach name : ['w1', 'b1', 'w2', 'b2']
  configure_file(
    input: 'model' / name + '.npy',
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@'],
    capture: true,
  )
endforeach

executable('npu-demo', 'demo.c', 'fashion.c', dependencies: [mlp_dep, zlib_dep])
executable('npu-example-quantize', 'quantize.c', dependencies: mlp_dep)
executable('npu-example-train', 'train.c', 'fashion.c', dependencies: [mlp_dep, zlib_dep])
executable(
  'npu-example-texture',
  'texture.c',
  'picture.c',
  dependencies: [mlp_dep, dependency('libpng')],
)
