/* SPDX-License-Identifier: MIT */
#ifndef OVERLAP_H
#define OVERLAP_H

#include "decode.h"

/*
 * Names what a valid operation's output shares a byte with: an input, or
 * "itself". Rows that only interleave do not count. NULL if there is nothing.
 */
const char *find_overlap(const struct operation *operation);

#endif /* OVERLAP_H */
