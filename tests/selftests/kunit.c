// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the KUnit suites that are linked into the driver, and reports their cases as its own. */

#include <fcntl.h>
#include <glob.h>
#include <kselftest.h>
#include <limits.h>
#include <stdbool.h>

/* In a suite's results, this is the depth of its own cases. */
#define CASE_INDENT "    "

static void run_suite(const char *suite)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/run", suite);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, "1", 1) < 0)
		ksft_exit_fail_perror(path);
	close(fd);
}

/* Returns whether the suite passed. */
static bool report_suite(const char *suite)
{
	char path[PATH_MAX], line[1024];
	bool passed = false;
	FILE *results;

	snprintf(path, sizeof(path), "%s/results", suite);
	results = fopen(path, "re");
	if (!results)
		ksft_exit_fail_perror(path);
	while (fgets(line, sizeof(line), results)) {
		if (!strncmp(line, CASE_INDENT, strlen(CASE_INDENT))) {
			fputs(line + strlen(CASE_INDENT), stdout);
		} else {
			passed |= !strncmp(line, "ok ", 3);
			ksft_print_msg("%s", line);
		}
	}
	fclose(results);
	return passed;
}

int main(void)
{
	bool passed = true;
	glob_t suites;

	if (glob("/sys/kernel/debug/kunit/*", 0, NULL, &suites))
		ksft_exit_fail_msg("there are no KUnit suites\n");
	for (size_t i = 0; i < suites.gl_pathc; i++) {
		run_suite(suites.gl_pathv[i]);
		passed &= report_suite(suites.gl_pathv[i]);
	}
	globfree(&suites);
	return passed ? KSFT_PASS : KSFT_FAIL;
}
