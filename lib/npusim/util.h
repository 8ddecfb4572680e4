/* SPDX-License-Identifier: MIT */
/* Small helpers for all of libnpusim. */
#ifndef NPUSIM_UTIL_H
#define NPUSIM_UTIL_H

#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include <npusim.h>

#define ARRAY_SIZE(a)			(sizeof(a) / sizeof((a)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL

/* Fills in a struct npusim_error, and gives the negative errno. */
#define npusim_fail(error, code, ...)                                        \
	({                                                                   \
		snprintf((error)->text, sizeof((error)->text), __VA_ARGS__); \
		-(code);                                                     \
	})

/* Fibonacci hashing, to @bits bits. */
static inline uint32_t npusim_hash(uint64_t value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

static inline uint64_t npusim_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Keeps stores in order. ThreadSanitizer refuses fences, and x86 needs none for this. */
static inline void npusim_write_barrier(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__atomic_signal_fence(__ATOMIC_RELEASE);
#else
	__atomic_thread_fence(__ATOMIC_RELEASE);
#endif
}

/* One turn of a spin loop. */
static inline void npusim_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif /* NPUSIM_UTIL_H */
