/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a test's process holds, its children, and signals to it. */
#ifndef SELFTEST_PROCESS_H
#define SELFTEST_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

long number_from_environment(const char *name, long unset);
int64_t clock_ns(clockid_t clock);

int count_fds(void);
int count_mappings(void);

/* Waits for @child, and tells whether it exited with 0. */
bool child_succeeds(pid_t child);

/* Interrupts the process every 500 us, without SA_RESTART. Stopping tells how often that was. */
void start_signals(void);
int stop_signals(void);

#endif /* SELFTEST_PROCESS_H */
