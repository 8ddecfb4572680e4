/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks that work outside the harness's test functions: in helpers, threads and children. */
#ifndef SELFTEST_REQUIRE_H
#define SELFTEST_REQUIRE_H

#include <unistd.h>

__attribute__((noreturn)) void give_up(const char *file, int line, const char *what);

/* For libnpu calls: gives the result, unless that is a negative errno. */
#define MUST(call)                                          \
	({                                                  \
		int result_ = (call);                       \
		if (result_ < 0)                            \
			give_up(__FILE__, __LINE__, #call); \
		result_;                                    \
	})

/* Fails the test unless @condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

/* Gives whether @condition came true within 20 s, which only a failing test has to sit out. */
#define EVENTUALLY(condition)                    \
	({                                       \
		int tries_ = 4000;               \
		while (!(condition) && --tries_) \
			usleep(5000);            \
		tries_ > 0;                      \
	})

#endif /* SELFTEST_REQUIRE_H */
