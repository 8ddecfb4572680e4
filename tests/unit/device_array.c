// SPDX-License-Identifier: MIT
/*
 * The array, stepped slice by slice in place of the engine. The selftests hold its
 * results against references; these hold them against each other, and feed it what
 * libnpu never would.
 */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include <npusim_commands.h>

#include "array/format.h"
#include "device.h"
#include "rig.h"

#define MAX_LAYERS 3
/* Stands for an optional operand in a case. */
#define WANTED 1

/* An operation, and the PACK commands that make its weights. Addresses are filled in later. */
struct operation {
	const char *name;
	struct npu_command commands[MAX_LAYERS];
	struct npu_command packs[MAX_LAYERS];
	unsigned int count;
	struct npusim_shape shapes[MAX_LAYERS];
};

/* clang-format off */
#define MATMUL(rows, columns, depth) .opcode = NPU_OP_MATMUL, .m = (rows), .n = (columns), .k = (depth)
#define CONV(columns, depth) .opcode = NPU_OP_CONV, .n = (columns), .k = (depth)
#define TYPES(from, to) .x.type = NPU_ELEM_##from, .y.type = NPU_ELEM_##to
#define SOURCE(name) .opcode = NPU_OP_PACK, .w.type = NPU_ELEM_##name
#define CHAINED .flags = NPU_COMMAND_CHAIN

static const struct operation cases[] = {
	{ "int8 in several blocks and slices",
	  { { MATMUL(200, 330, 2100), TYPES(U8, S32), .x.zero_point = 3, .bias = WANTED,
	      .y.flags = NPU_OPERAND_ACCUMULATE } },
	  { { SOURCE(S8) } } },
	{ "transposed batch with an ordinary w",
	  { { MATMUL(37, 70, 131), TYPES(S8, U8), .batch = 3, .x.flags = NPU_OPERAND_TRANSPOSED,
	      .x.scales = WANTED, .x.zero_points = WANTED, .w.type = NPU_ELEM_U8,
	      .w.zero_points = WANTED, .y.scale = 900, .rounding = NPU_REQUANT_GEMMLOWP } } },
	{ "4-bit groups with zero points and offsets",
	  { { MATMUL(9, 67, 4200), TYPES(F32, F32), .quantize = NPU_QUANT_TENSOR_U8,
	      .activation = NPU_FUNC_GELU } },
	  { { SOURCE(U4), .w.scales = WANTED, .w.zero_points = WANTED, .bias = WANTED,
	      .format.group = 48 } } },
	{ "Q4_0", { { MATMUL(50, 130, 96), TYPES(F16, BF16) } }, { { SOURCE(Q4_0) } } },
	{ "weights quantized by column in two passes",
	  { { MATMUL(5, 20, 9000), TYPES(BF16, F16) } },
	  { { SOURCE(F32), .format.type = NPU_ELEM_S4 } } },
	{ "deep integer sums",
	  { { MATMUL(3, 21, 33001), TYPES(U8, S32), .x.zero_points = WANTED, .bias = WANTED } },
	  { { SOURCE(U8), .w.zero_points = WANTED } } },
	{ "deep sums quantized by row, with an ordinary w",
	  { { MATMUL(2, 17, 32800), TYPES(F32, F32), .w.type = NPU_ELEM_S8 } } },
	{ "deep block sums", { { MATMUL(2, 18, 33024), TYPES(F32, F32) } }, { { SOURCE(Q8_0) } } },
	{ "deep bfloat16 sums", { { MATMUL(2, 18, 32771), TYPES(BF16, F32) } }, { { SOURCE(F16) } } },
	{ "grouped convolution",
	  { { CONV(30, 3 * 2 * 5), TYPES(U8, S8), .x.zero_point = 7, .y.scale = 700, .batch = 2,
	      .activation = NPU_FUNC_TABLE, .table = WANTED,
	      .window = { 19, 41, 3, 3, 2, 2, 5, 2, 1, 1, 3, 2, 0 } } },
	  { { SOURCE(S4), .w.flags = NPU_OPERAND_TRANSPOSED } } },
	{ "depthwise convolution",
	  { { CONV(70, 9), TYPES(F32, F32), .quantize = NPU_QUANT_TENSOR,
	      .window = { 33, 61, 70, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1 } } },
	  { { SOURCE(S8), .w.scales = WANTED } } },
	{ "clamped int8",
	  { { MATMUL(30, 20, 40), TYPES(U8, S8), .y.scale = 1000, .activation = NPU_FUNC_CLAMP,
	      .min = -9800, .max = 20200 } },
	  { { SOURCE(S8) } } },
	{ "chain",
	  { { MATMUL(3000, 70, 33), TYPES(F32, U8), CHAINED, .y.scale = 4, .activation = NPU_FUNC_RELU },
	    { MATMUL(0, 19, 70), .y.type = NPU_ELEM_BF16, CHAINED, .activation = NPU_FUNC_TANH },
	    { MATMUL(0, 5, 19), .y.type = NPU_ELEM_F32, .bias = WANTED } },
	  { { SOURCE(S8) }, { SOURCE(S8), .w.scale = 1e-5f }, { SOURCE(BF16) } } },
	{ "column sums",
	  { { .opcode = NPU_OP_COLUMN_SUMS, .m = 1030, .n = 261, TYPES(BF16, F32) } } },
	{ "activation gradient",
	  { { .opcode = NPU_OP_ACTIVATION_GRAD, .m = 35, .n = 4099, TYPES(F16, F32),
	      .w.type = NPU_ELEM_BF16, .y.flags = NPU_OPERAND_ACCUMULATE,
	      .activation = NPU_FUNC_SILU } } },
};
/* clang-format on */

/* The cases, placed in the rig's memory once for all tests. */
static struct rig *rig;
static struct operation operations[ARRAY_SIZE(cases)];
static uint64_t seed = 1;

#define for_each_operation(op) \
	for (struct operation *op = operations; op < operations + ARRAY_SIZE(operations); op++)

static uint32_t draw(void)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return seed >> 33;
}

/* Any bytes for 8-bit and 4-bit types. For all others, moderate finite values. */
static uint64_t upload_noise(uint64_t size, unsigned int type)
{
	uint8_t *bytes = malloc(size + 1);
	uint64_t va;

	for (uint64_t i = 0; i < size; i++) {
		bytes[i] = draw();
		if (type == NPU_ELEM_S32 && i % 4 > 1)
			bytes[i] = 0;
		else if (type_in(type, FLOAT_TYPES | GGUF_TYPES) && i % 2)
			bytes[i] = (bytes[i] & 0x81) | 0x3e;
	}
	va = rig_upload(rig, RIG_CONTEXT, bytes, size);
	free(bytes);
	return va;
}

static void place_operand(struct npu_operand *operand, const struct npusim_matrix *matrix)
{
	if (matrix->bytes && !operand->address)
		operand->address = upload_noise(matrix->bytes, operand->type);
	if (operand->scales)
		operand->scales = upload_noise(matrix->scales_bytes, NPU_ELEM_F32);
	if (operand->zero_points)
		operand->zero_points = upload_noise(matrix->zero_points_bytes, NPU_ELEM_U8);
}

static void place(struct npu_command *commands, unsigned int count, struct npusim_shape *shapes)
{
	struct npusim_refusal refusal;

	if (npusim_check_commands(commands, count, shapes, &refusal))
		fail_msg("%s", refusal.text);
	for (struct npu_command *command = commands; command < commands + count;
	     command++, shapes++) {
		place_operand(&command->x, &shapes->x);
		place_operand(&command->w, &shapes->w);
		place_operand(&command->y, &shapes->y);
		if (command->bias)
			command->bias = upload_noise(shapes->bias_bytes,
						     command->y.type == NPU_ELEM_S32 ?
							     NPU_ELEM_S32 :
							     NPU_ELEM_F32);
		if (command->table)
			command->table = upload_noise(shapes->table_bytes, NPU_ELEM_U8);
	}
}

static int place_cases(void **state)
{
	rig = rig_open("");
	memcpy(operations, cases, sizeof(cases));
	for_each_operation(op) {
		for (; op->count < MAX_LAYERS && op->commands[op->count].opcode; op->count++) {
			struct npu_command *command = &op->commands[op->count],
					   *pack = &op->packs[op->count];

			if (!pack->opcode)
				continue;
			pack->k = command->k;
			pack->n = command->n;
			npusim_choose_format(pack);
			place(pack, 1, op->shapes);
			command->w.address = pack->y.address;
			command->format = pack->format;
		}
		place(op->commands, op->count, op->shapes);
	}
	return 0;
}

static int close_rig(void **state)
{
	rig_close(rig);
	return 0;
}

/* NULL if the host lacks the instruction set. */
static struct npusim_array *open_array(const char *keys)
{
	struct npusim_array *array = NULL;
	struct npusim_config config;
	struct npusim_error error;

	assert_int_equal(npusim_configure_text(&config, keys, &error), 0);
	npusim_array_create(&config, &array, &error);
	return array;
}

/* An operation under way. */
struct run {
	struct npusim_array *array;
	const struct npu_command *commands;
	unsigned int count;
	struct npusim_progress progress;
	uint64_t counters[NPU_MAX_COUNTERS];
	struct npusim_blame blame;
	bool done;
};

static enum npu_status load(struct run *run)
{
	return npusim_array_load(run->array, run->commands, run->count, &run->blame);
}

static enum npu_status step(struct run *run)
{
	enum npu_status status;

	pthread_mutex_lock(&rig->sim->lock);
	status = npusim_array_step(run->array, &rig->sim->contexts[RIG_CONTEXT].mem, &run->progress,
				   run->counters, &run->done, &run->blame);
	pthread_mutex_unlock(&rig->sim->lock);
	return status;
}

/* Leaves other data all over the activation memory, as another client's job would. */
static void interrupt(struct npusim_array *array, unsigned int turn)
{
	const struct operation *other = &operations[turn % 2 ? 1 : 3];
	struct npu_command command = other->commands[0];
	struct run run = { array, &command, 1 };
	static uint64_t scratch;

	if (!scratch)
		scratch = rig_alloc(rig, RIG_CONTEXT, 4 * NPU_PAGE_SIZE);
	command.y.address = scratch;
	assert_int_equal(load(&run), NPU_STATUS_OK);
	assert_int_equal(step(&run), NPU_STATUS_OK);
}

/* Returns the number of slices. */
static unsigned int finish(struct run *run, bool interrupted)
{
	unsigned int slices;

	for (slices = 0; !run->done; slices++) {
		if (interrupted)
			interrupt(run->array, slices);
		if (interrupted || !slices)
			assert_int_equal(load(run), NPU_STATUS_OK);
		assert_int_equal(step(run), NPU_STATUS_OK);
	}
	return slices;
}

static void pack_weights(struct npusim_array *array, const struct operation *op, bool interrupted)
{
	for (unsigned int i = 0; i < op->count && op->packs[i].opcode; i++)
		finish(&(struct run){ array, &op->packs[i], 1 }, interrupted);
}

struct result {
	uint8_t *y;
	size_t size;
	uint64_t counters[NPU_MAX_COUNTERS];
};

static struct result compute(struct npusim_array *array, const struct operation *op,
			     bool interrupted)
{
	uint64_t va = op->commands[op->count - 1].y.address;
	struct result result = { .size = op->shapes[op->count - 1].y.bytes };
	struct run run = { array, op->commands, op->count };

	result.y = calloc(1, result.size);
	rig_write(rig, RIG_CONTEXT, va, result.y, result.size);
	finish(&run, interrupted);
	rig_read(rig, RIG_CONTEXT, va, result.y, result.size);
	memcpy(result.counters, run.counters, sizeof(run.counters));
	return result;
}

/* Packs and computes every case on a default array, and again as @keys and @interrupted say. */
static void compare(const char *keys, bool interrupted)
{
	struct npusim_array *plain = open_array(""), *other = open_array(keys);

	for_each_operation(op) {
		struct result expected, found;

		if (!other)
			break;
		pack_weights(plain, op, false);
		expected = compute(plain, op, false);
		pack_weights(other, op, interrupted);
		found = compute(other, op, interrupted);

		if (!memcmp(expected.y, expected.y + 4, expected.size - 4))
			fail_msg("%s: the result is constant", op->name);
		if (memcmp(expected.y, found.y, found.size) != 0)
			fail_msg("%s: the result differs with \"%s\"", op->name, keys);
		assert_memory_equal(expected.counters, found.counters, sizeof(found.counters));
		free(expected.y);
		free(found.y);
	}
	npusim_array_destroy(plain);
	npusim_array_destroy(other);
}

static void instruction_sets_agree(void **state)
{
	compare("isa=portable", false);
	compare("isa=avx2", false);
}

static void thread_counts_agree(void **state)
{
	compare("threads=2", false);
	compare("threads=5", false);
}

static void operations_resume_from_their_progress_alone(void **state)
{
	compare("", true);
}

struct upward_run {
	const struct operation *op;
	struct result result;
};

static void *compute_rounding_upward(void *argument)
{
	struct upward_run *run = argument;
	struct npusim_array *array;

	fesetround(FE_UPWARD);
	array = open_array("threads=2");
	run->result = compute(array, run->op, false);
	npusim_array_destroy(array);
	return NULL;
}

/* Each case is the first that its thread runs. */
static void the_hosts_rounding_mode_does_not_matter(void **state)
{
	struct npusim_array *array = open_array("");

	for_each_operation(op) {
		struct upward_run run = { op };
		struct result expected;
		pthread_t thread;

		pack_weights(array, op, false);
		expected = compute(array, op, false);
		assert_int_equal(pthread_create(&thread, NULL, compute_rounding_upward, &run), 0);
		pthread_join(thread, NULL);
		if (memcmp(expected.y, run.result.y, expected.size) != 0)
			fail_msg("%s: the result differs", op->name);
		free(expected.y);
		free(run.result.y);
	}
	npusim_array_destroy(array);
}

static void long_operations_take_many_slices(void **state)
{
	struct npusim_array *array = open_array("");
	struct npusim_shape shape;
	/* Each takes a fast host well over 2 ms. */
	struct npu_command commands[] = {
		{ MATMUL(1024, 1024, 2048), TYPES(S8, S32), .format.type = NPU_ELEM_S8 },
		{ MATMUL(24, 16, 1 << 18), TYPES(BF16, F32), .format.type = NPU_ELEM_BF16 },
		{ SOURCE(S8), .k = 1 << 18, .n = 40, .format.type = NPU_ELEM_S8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct npu_operand *operands[] = { &commands[i].x, &commands[i].w, &commands[i].y };
		const struct npusim_matrix *matrices[] = { &shape.x, &shape.w, &shape.y };

		assert_int_equal(npusim_check_commands(&commands[i], 1, &shape,
						       &(struct npusim_refusal){}),
				 NPU_STATUS_OK);
		for (size_t j = 0; j < ARRAY_SIZE(operands); j++)
			if (matrices[j]->bytes)
				operands[j]->address = rig_alloc(rig, RIG_CONTEXT,
								 matrices[j]->bytes);
		assert_in_range(finish(&(struct run){ array, &commands[i], 1 }, false), 10, 2000);
	}
	npusim_array_destroy(array);
}

/* Whatever the tiles hold, the result may not depend on what the last client left behind. */
static void forged_tiles_reveal_nothing(void **state)
{
	struct npusim_array *used = open_array("");

	for_each_operation(op) {
		struct npusim_array *fresh = open_array("");
		struct operation forged = *op;
		struct run first = { fresh, forged.commands, forged.count }, second = first;
		uint64_t va = op->commands[op->count - 1].y.address,
			 size = op->shapes[op->count - 1].y.bytes;
		uint8_t *results = calloc(2, size);

		for (unsigned int i = 0; i < op->count && op->packs[i].opcode; i++)
			forged.commands[i].w.address = upload_noise(op->shapes[i].w.bytes,
								    NPU_ELEM_U8);
		interrupt(used, op - operations);
		second.array = used;
		for (struct run *run = &first; run; run = run == &first ? &second : NULL) {
			uint8_t *y = results + (run == &first ? 0 : size);
			enum npu_status status = load(run);

			rig_write(rig, RIG_CONTEXT, va, y, size);
			while (!status && !run->done)
				status = step(run);
			assert_true(!status || status == NPU_STATUS_OVERFLOW);
			rig_read(rig, RIG_CONTEXT, va, y, size);
		}
		if (first.done != second.done || memcmp(results, results + size, size) != 0)
			fail_msg("%s: the result depends on earlier work", op->name);
		free(results);
		npusim_array_destroy(fresh);
	}
	npusim_array_destroy(used);
}

/* Values at which checks tend to be wrong. */
static uint32_t draw_edge(void)
{
	uint32_t power = 1U << draw() % 32;

	return draw() % 2 ? draw() % 70 : power + draw() % 3 - 1;
}

/* Operands end at unmapped pages, so a step that leaves one faults, or the sanitizer sees it. */
static void any_progress_stays_within_the_operands(void **state)
{
	struct npusim_array *array = open_array("");
	unsigned int refused = 0, ran = 0;

	for_each_operation(op) {
		for (unsigned int round = 0; round < 80; round++) {
			bool pack = round % 4 == 0 && op->packs[0].opcode;
			struct run run = { array, pack ? op->packs : op->commands,
					   pack ? 1 : op->count };
			uint32_t words[sizeof(run.progress) / sizeof(uint32_t)];
			enum npu_status status;

			assert_int_equal(load(&run), NPU_STATUS_OK);
			for (size_t i = 0; i < ARRAY_SIZE(words); i++)
				words[i] = draw() % 4 ? 0 : draw() % 4 ? draw_edge() : -draw();
			memcpy(&run.progress, words, sizeof(words));
			status = step(&run);
			if (!status && !run.done)
				status = step(&run);
			if (status && status != NPU_STATUS_BAD_STATE &&
			    status != NPU_STATUS_OVERFLOW)
				fail_msg("%s: status %d", op->name, status);
			refused += status == NPU_STATUS_BAD_STATE;
			ran += !status;
		}
	}
	assert_true(refused > 100 && ran > 100);
	npusim_array_destroy(array);
}

static void damaged_commands_are_refused_or_run(void **state)
{
	struct npusim_array *array = open_array("");
	unsigned int outcomes[NPU_STATUS_OVERFLOW + 1] = { 0 };

	for_each_operation(op) {
		for (unsigned int round = 0; round < 300; round++) {
			struct operation damaged = *op;
			bool pack = round % 4 == 0 && op->packs[0].opcode;
			struct npu_command *commands = pack ? damaged.packs : damaged.commands;
			struct run run = { array, commands, pack ? 1 : op->count };
			size_t size = 1U << draw() % 3,
			       offset = draw() % (run.count * NPU_COMMAND_SIZE / size) * size;
			uint32_t value = draw_edge();
			enum npu_status status;

			memcpy((uint8_t *)commands + offset, &value, size);
			status = load(&run);
			for (unsigned int i = 0; i < 2 && !status && !run.done; i++)
				status = step(&run);
			assert_in_range(status, NPU_STATUS_OK, NPU_STATUS_OVERFLOW);
			assert_true(run.blame.command < run.count &&
				    run.blame.offset < NPU_COMMAND_SIZE);
			outcomes[status]++;
		}
	}
	for (enum npu_status status = NPU_STATUS_OK; status <= NPU_STATUS_WRITE_FAULT; status++)
		assert_int_not_equal(outcomes[status], 0);
	npusim_array_destroy(array);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instruction_sets_agree),
		cmocka_unit_test(thread_counts_agree),
		cmocka_unit_test(operations_resume_from_their_progress_alone),
		cmocka_unit_test(the_hosts_rounding_mode_does_not_matter),
		cmocka_unit_test(long_operations_take_many_slices),
		cmocka_unit_test(forged_tiles_reveal_nothing),
		cmocka_unit_test(any_progress_stays_within_the_operands),
		/* Last, as it may overwrite any operand. */
		cmocka_unit_test(damaged_commands_are_refused_or_run),
	};

	return cmocka_run_group_tests(tests, place_cases, close_rig);
}
