// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"
#include "require.h"

long number_from_environment(const char *name, long unset)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 0) : unset;
}

int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int count_fds(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	REQUIRE(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int count = 0;

	REQUIRE(maps);
	for (int c = getc(maps); c != EOF; c = getc(maps))
		count += c == '\n';
	fclose(maps);
	return count;
}

bool child_succeeds(pid_t child)
{
	int status;

	return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}

static volatile sig_atomic_t nr_signals;

static void count_signal(int number)
{
	nr_signals++;
}

void start_signals(void)
{
	struct itimerval period = { .it_interval.tv_usec = 500, .it_value.tv_usec = 500 };

	nr_signals = 0;
	MUST(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL));
	MUST(setitimer(ITIMER_REAL, &period, NULL));
}

int stop_signals(void)
{
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	return nr_signals;
}
