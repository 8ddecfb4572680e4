# SPDX-License-Identifier: MIT
#
# Nothing here is built by default. "make test" sets the options and asks for the targets.

subdir('ref')

if get_option('unit_tests')
  subdir('unit')
  subdir('fuzz')
endif
if get_option('kselftest_dir') != ''
  subdir('selftests')
endif
if get_option('ggml_source') != ''
  subdir('ggml')
endif
