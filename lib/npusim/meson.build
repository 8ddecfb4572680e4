# SPDX-License-Identifier: MIT
npusim_include = include_directories('include')
npusim_private = include_directories('.', 'include')
