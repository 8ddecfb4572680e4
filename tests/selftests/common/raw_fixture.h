/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixture of the raw-ioctl tests: self->raw is an open file, and self->fd its descriptor. */
#ifndef SELFTEST_RAW_FIXTURE_H
#define SELFTEST_RAW_FIXTURE_H

#include <errno.h>
#include <sys/mman.h>

#include <kselftest_harness.h>
#include <xf86drm.h>

#include "raw.h"

FIXTURE(file)
{
	struct raw raw;
	int fd;
};

FIXTURE_SETUP(file)
{
	raw_open(&self->raw);
	self->fd = self->raw.fd;
}

FIXTURE_TEARDOWN(file)
{
	raw_close(&self->raw);
}

#endif /* SELFTEST_RAW_FIXTURE_H */
