/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fixture of the library's tests: a device, a queue, and a small product with its program. */
#ifndef SELFTEST_FIXTURE_H
#define SELFTEST_FIXTURE_H

#include <kselftest_harness.h>

#include "files.h"
#include "jobs.h"
#include "process.h"

#define MS 1000000LL

/* For slow_program(): a job that outlasts a few calls, and one that a test does not sit out. */
#define BRIEF_MS 300
#define LONG_MS	 5000

FIXTURE(lib)
{
	struct npu_device *dev;
	struct npu_queue *queue;
	struct product *product;
	struct npu_program *program;
};

FIXTURE_SETUP(lib)
{
	self->dev = open_device(NULL);
	self->queue = create_queue(self->dev);
	self->product = product_create(self->dev, 5, 70, 33, 1);
	self->program = record_program(self->dev, &self->product->desc);
}

FIXTURE_TEARDOWN(lib)
{
	npu_close(self->dev);
}

#endif /* SELFTEST_FIXTURE_H */
