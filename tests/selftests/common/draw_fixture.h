/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixture of the arithmetic tests. */
#ifndef SELFTEST_DRAW_FIXTURE_H
#define SELFTEST_DRAW_FIXTURE_H

#include <kselftest_harness.h>

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include <ref/elements.h>
#include <ref/ref.h>

#include "jobs.h"
#include "operation.h"

FIXTURE(ops)
{
	struct draw draw;
	struct npu_device *dev;
};

FIXTURE_SETUP(ops)
{
	draw_open(&self->draw, NULL);
	draw_begin(&self->draw, 0);
	self->dev = self->draw.dev;
}

FIXTURE_TEARDOWN(ops)
{
	draw_close(&self->draw);
}

#endif /* SELFTEST_DRAW_FIXTURE_H */
