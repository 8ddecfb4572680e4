/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The small text files of sysfs, procfs and their like. One that cannot be read fails the test. */
#ifndef SELFTEST_FILES_H
#define SELFTEST_FILES_H

/* The first path that matches the glob @pattern, or NULL. It lasts until the next call. */
const char *first_path(const char *pattern);

/* In these three, @path is a format. Writing gives 0 or a negative errno. */
__attribute__((format(printf, 2, 3))) int write_text(const char *text, const char *path, ...);
/* The text lasts until the next read of any kind. */
__attribute__((format(printf, 1, 2))) const char *read_text(const char *path, ...);
__attribute__((format(printf, 1, 2))) long long read_number(const char *path, ...);

/* The number after the first @key in @text. */
long long number_after(const char *text, const char *key);
/* The same in a file, as for "VmSize:" in /proc/self/status. */
long read_proc_value(const char *path, const char *key);

#endif /* SELFTEST_FILES_H */
