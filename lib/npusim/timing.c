// SPDX-License-Identifier: MIT
/*
 * The timing model. An operation is first reduced to the work that it gives
 * each unit of the chip. The units run side by side, so the slowest decides.
 */
#include <npusim_timing.h>

#include "array/format.h"

/* Estimates, in picojoules at 45 nm. Documentation/timing.rst gives their source. */
#define INT8_MAC_PJ	   (0.2 + 0.1)
#define BF16_MAC_PJ	   (1.1 + 0.9)
#define FLOAT_MAC_PJ	   (3.7 + 0.9)
#define SMALL_SRAM_BYTE_PJ (20.0 / 8)
#define LARGE_SRAM_BYTE_PJ (100.0 / 8)
#define DRAM_BYTE_PJ	   (1300.0 / 8)

#define SUM_BYTES 4

/* Valid commands can ask for 2^92 MACs, so counts saturate. */
static inline uint64_t add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t mul(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Rounds up. Small operations, where the time of a division would show, need none. */
static inline uint64_t pieces(uint64_t total, uint64_t size)
{
	if (total <= size)
		return total != 0;
	return total == UINT64_MAX ? total : (total - 1) / size + 1;
}

static inline uint64_t whole(double value)
{
	return value < 0x1p63 ? (uint64_t)(int64_t)(value + 0.5) : UINT64_MAX;
}

/**
 * struct layer - A product, as the array sees it.
 * @rows: Rows of x that pass over each fold.
 * @folds: Pieces of w, of the array's size, that are loaded in turn.
 * @beat: Cycles for one step of the array, which moves a byte a cycle.
 */
struct layer {
	uint64_t rows;
	uint64_t folds;
	uint64_t beat;
};

/**
 * struct work - What an operation asks of each unit, were the activation memory boundless.
 * @macs: Multiply-accumulates.
 * @read_bytes: Operands to read.
 * @early_bytes: Those of them that a search for x's range reads before all else.
 * @write_bytes: Results to write.
 * @x_bytes: The size of x.
 * @w_bytes: The size of an ordinary w.
 * @hit_bytes: Packed weights in the SRAM.
 * @missed_bytes: The other packed weights.
 * @elements: Elements that pass through the vector unit.
 * @folds: The folds of all layers.
 * @strips: Folds side by side, each of which needs all of x.
 * @sum_row_bytes: Activation memory for a row's running sums.
 * @kept_row_bytes: The same, if the row itself is kept as well.
 * @latency: Cycles to fill and drain the array.
 * @array_pj: Energy of the multiplications.
 * @activation_pj: Energy of feeding the array, and of the running sums.
 * @nr_layers: Entries in @layers: 0 if the array is not used.
 * @layers: The products.
 */
struct work {
	uint64_t macs;
	uint64_t read_bytes;
	uint64_t early_bytes;
	uint64_t write_bytes;
	uint64_t x_bytes;
	uint64_t w_bytes;
	uint64_t hit_bytes;
	uint64_t missed_bytes;
	uint64_t elements;
	uint64_t folds;
	uint64_t strips;
	uint64_t sum_row_bytes;
	uint64_t kept_row_bytes;
	uint64_t latency;
	double array_pj;
	double activation_pj;
	unsigned int nr_layers;
	struct layer *layers;
};

static inline uint64_t element_bytes(const struct npusim_matrix *matrix)
{
	return mul(matrix->row_bytes, (uint64_t)matrix->rows * matrix->items);
}

static inline uint64_t operand_bytes(const struct npusim_matrix *matrix)
{
	return add(element_bytes(matrix), matrix->scales_bytes + matrix->zero_points_bytes);
}

static inline uint64_t fill_and_drain(const struct npusim_config *config)
{
	return 2ULL * config->rows + config->cols - 2;
}

static inline void add_transfers(struct work *work, const struct npu_command *command,
				 const struct npusim_shape *shape)
{
	uint64_t x = operand_bytes(&shape->x), y = element_bytes(&shape->y);
	uint64_t read = add(x, shape->bias_bytes + shape->table_bytes);

	if (command->opcode != NPU_OP_PACK && command->format.type) {
		work->hit_bytes += shape->w.bytes;
	} else {
		work->w_bytes = operand_bytes(&shape->w);
		read = add(read, work->w_bytes);
	}
	if (command->y.flags & NPU_OPERAND_ACCUMULATE)
		read = add(read, y);
	if (command->quantize >= NPU_QUANT_TENSOR) {
		work->early_bytes = x;
		read = add(read, x);
	}
	work->x_bytes = add(work->x_bytes, x);
	work->read_bytes = add(work->read_bytes, read);
	work->write_bytes = y;
}

/* @x_type is that of the command's x, or of what the command before it left on the chip. */
static inline void add_product(struct work *work, const struct npusim_config *config,
			       const struct npu_command *command, const struct npusim_shape *shape,
			       unsigned int x_type)
{
	uint32_t groups = MAX(command->window.groups, 1), k = command->k, n = command->n;
	uint32_t columns = groups > 1 ? n / groups : n;
	uint64_t depth = pieces(k, config->rows), strips = pieces(columns, config->cols);
	uint64_t rows = (uint64_t)shape->m * shape->batch, results = mul(rows, n);
	uint64_t beat = sum_of(command) == SUM_BF16 ? 2 : 1, macs = mul(results, k);
	uint64_t inputs = (uint64_t)k * groups, kept = inputs, elements = results;
	struct layer layer = { rows, depth * strips * groups, beat };

	/* Items that share their weights pass over a fold together. */
	if (shape->w.items > 1)
		layer = (struct layer){ shape->m, mul(layer.folds, shape->batch), beat };
	/* A convolution keeps its image, and not the patches. */
	if (command->opcode == NPU_OP_CONV)
		kept = pieces(shape->x.rows * shape->x.row_bytes, bytes_of(x_type, shape->m));

	/* Quantizing takes a pass to find the range, and one to convert. */
	if (beat == 1 ? type_in(x_type, FLOAT_TYPES) : x_type != NPU_ELEM_BF16)
		elements = add(elements, mul(rows, beat == 1 ? 2 * kept : kept));
	if (!command->format.type)
		elements = add(elements, mul((uint64_t)k * n, shape->w.items));

	work->macs = add(work->macs, macs);
	work->elements = add(work->elements, elements);
	work->array_pj += (double)macs * (beat == 1 ? INT8_MAC_PJ : BF16_MAC_PJ);
	if (command->format.group)
		work->array_pj += (double)results * (double)pieces(k, command->format.group) *
				  FLOAT_MAC_PJ;
	work->activation_pj +=
		(double)rows *
		((double)(int64_t)((kept + inputs * strips) * beat) * LARGE_SRAM_BYTE_PJ +
		 (double)(int64_t)(n * depth) * (2 * SUM_BYTES * SMALL_SRAM_BYTE_PJ));
	if (!k || !n)
		return;

	kept = kept * beat + SUM_BYTES * MIN(columns, config->cols);
	if (command->flags & NPU_COMMAND_CHAIN)
		kept += bytes_of(command->y.type, n);
	work->sum_row_bytes = SUM_BYTES * MIN(columns, config->cols);
	work->kept_row_bytes = MAX(work->kept_row_bytes, kept);
	work->strips = strips;
	work->folds = add(work->folds, layer.folds);
	work->latency += beat * fill_and_drain(config);
	work->layers[work->nr_layers++] = layer;
}

static void add_pack(struct work *work, const struct npu_command *command,
		     const struct npusim_shape *shape)
{
	bool quantizes = type_in(command->w.type, FLOAT_TYPES) &&
			 command->format.type != NPU_ELEM_BF16;

	work->elements = (uint64_t)command->k * command->n * (quantizes ? 2 : 1);
	/* A group fits on the chip while its range is found. A column need not. */
	if (quantizes && !command->format.group) {
		work->early_bytes = element_bytes(&shape->w);
		work->read_bytes = add(work->read_bytes, work->early_bytes);
	}
}

static inline void add_command(struct work *work, const struct npusim_config *config,
			       const struct npu_command *command, const struct npusim_shape *shape,
			       unsigned int x_type)
{
	bool needs_rows = command->opcode != NPU_OP_PACK && command->opcode != NPU_OP_COLUMN_SUMS;

	if (needs_rows && !shape->m)
		return;
	add_transfers(work, command, shape);
	if (command->opcode == NPU_OP_MATMUL || command->opcode == NPU_OP_CONV)
		add_product(work, config, command, shape, x_type);
	else if (command->opcode == NPU_OP_PACK)
		add_pack(work, command, shape);
	else
		work->elements = (uint64_t)command->m * command->n;
}

/* The array's cycles if it never waits, with the rows cut into @blocks that each load every fold. */
static inline uint64_t array_cycles(const struct npusim_config *config, const struct work *work,
				    uint64_t blocks)
{
	uint64_t total = 0;

	for (const struct layer *layer = work->layers; layer < work->layers + work->nr_layers;
	     layer++) {
		uint64_t loads = mul(blocks, config->rows), steps;

		if (config->weight_buffers == 1) {
			steps = mul(layer->folds,
				    add(mul(blocks, fill_and_drain(config)), layer->rows));
		} else {
			/* Rows pass while the next fold loads, but the last fold has no next. */
			uint64_t last = blocks > 1 ? pieces(layer->rows, blocks) : layer->rows;

			steps = add(mul(layer->folds, MAX(layer->rows, loads)),
				    fill_and_drain(config) -
					    (config->rows - MIN(last, config->rows)));
		}
		total = add(total, mul(steps, layer->beat));
	}
	return total;
}

static inline uint64_t transfer_cycles(const struct npusim_config *config, uint64_t bytes,
				       uint32_t mbps)
{
	uint64_t scaled = mul(bytes, config->clock_mhz);

	if (scaled == UINT64_MAX)
		return mul(pieces(bytes, mbps), config->clock_mhz);
	return pieces(scaled, mbps);
}

/**
 * struct plan - One way to run the work, and the cycles that it takes.
 * @blocks: Pieces into which the rows are cut.
 * @refetch_bytes: What is read over the link more than once.
 * @array: Cycles, counting only the array.
 * @vector: Counting the vector unit too.
 * @link: And operands and results.
 * @cycles: And weights that miss.
 */
struct plan {
	uint64_t blocks;
	uint64_t refetch_bytes;
	uint64_t array;
	uint64_t vector;
	uint64_t link;
	uint64_t cycles;
};

/* Each of @blocks reads w, and x is read @x_reads times. */
static inline __attribute__((always_inline)) struct plan schedule(
	const struct npusim_config *config, const struct work *work, uint64_t blocks,
	uint64_t x_reads)
{
	uint64_t again = add(mul(work->w_bytes, blocks - 1), mul(work->x_bytes, x_reads - 1));
	uint64_t read = add(work->read_bytes - work->early_bytes, again);
	uint64_t early = transfer_cycles(config, work->early_bytes, config->link_mbps);
	uint64_t link = transfer_cycles(config, MAX(read, work->write_bytes), config->link_mbps);
	struct plan plan = { blocks, again, array_cycles(config, work, blocks) };

	plan.vector = MAX(plan.array, add(pieces(work->elements, config->cols), work->latency));
	plan.link = add(MAX(plan.vector, add(link, work->latency)), early);
	plan.cycles = plan.link;

	if (work->missed_bytes) {
		uint64_t bytes = mul(work->missed_bytes, blocks), mbps = config->weight_mbps;
		uint64_t first = transfer_cycles(config,
						 pieces(work->missed_bytes, MAX(work->folds, 1)),
						 mbps);
		uint64_t all = transfer_cycles(config,
					       add(bytes, mbps == config->link_mbps ? read : 0),
					       mbps);

		/* The array cannot start without its first fold, nor end without the last. */
		plan.cycles = MAX(plan.link,
				  add(MAX(add(plan.array, first), add(all, work->latency)), early));
		plan.refetch_bytes = add(again, mul(work->missed_bytes, blocks - 1));
	}
	return plan;
}

static uint64_t blocks_for(const struct npusim_config *config, const struct work *work,
			   uint64_t row_bytes)
{
	return pieces(work->layers[0].rows, MAX(config->activation_kib * 1024ULL / row_bytes, 1));
}

/* For rows that do not all fit: keeps fewer at a time, or else streams x anew for each strip. */
static struct plan schedule_blocks(const struct npusim_config *config, const struct work *work,
				   bool chain)
{
	struct plan kept = schedule(config, work, blocks_for(config, work, work->kept_row_bytes),
				    1);
	struct plan streamed;

	if (chain)
		return kept;
	streamed = schedule(config, work, blocks_for(config, work, work->sum_row_bytes),
			    work->strips);
	if (work->kept_row_bytes > config->activation_kib * 1024ULL ||
	    streamed.cycles <= kept.cycles)
		return streamed;
	return kept;
}

void npusim_add_cost(const struct npusim_config *config, const struct npusim_operation *operation,
		     uint64_t *counters)
{
	const struct npu_command *commands = operation->commands;
	struct layer layers[NPU_MAX_CHAIN];
	struct work work = { .layers = layers };
	struct plan ideal, plan;
	double link_bytes;

	if (!commands[operation->count - 1].n)
		return;
	for (unsigned int i = 0; i < operation->count; i++)
		add_command(&work, config, &commands[i], &operation->shapes[i],
			    i ? commands[i - 1].y.type : commands[0].x.type);
	work.missed_bytes = MIN(operation->missed_bytes, work.hit_bytes);
	work.hit_bytes -= work.missed_bytes;

	ideal = schedule(config, &work, 1, 1);
	plan = ideal;
	if (work.nr_layers &&
	    mul(layers[0].rows, work.kept_row_bytes) > config->activation_kib * 1024ULL)
		plan = schedule_blocks(config, &work, operation->count > 1);
	link_bytes = (double)add(add(work.read_bytes, work.write_bytes),
				 add(work.missed_bytes, plan.refetch_bytes));

#define COUNT(name, value) (counters[NPU_COUNTER_##name] = add(counters[NPU_COUNTER_##name], value))
	COUNT(MACS, work.macs);
	COUNT(READ_BYTES, work.read_bytes);
	COUNT(WRITE_BYTES, work.write_bytes);
	COUNT(WEIGHT_SRAM_BYTES, work.hit_bytes);
	COUNT(WEIGHT_LINK_BYTES, work.missed_bytes);
	COUNT(CYCLES, plan.cycles);
	COUNT(ARRAY_CYCLES, ideal.array);
	COUNT(STALL_VECTOR_CYCLES, ideal.vector - ideal.array);
	COUNT(STALL_LINK_CYCLES, ideal.link - ideal.vector);
	COUNT(STALL_WEIGHT_CYCLES, ideal.cycles - ideal.link);
	COUNT(STALL_CAPACITY_CYCLES, plan.cycles - ideal.cycles);
	COUNT(REFETCH_BYTES, plan.refetch_bytes);
	COUNT(ARRAY_PJ, whole(work.array_pj));
	COUNT(VECTOR_PJ, whole((double)work.elements * FLOAT_MAC_PJ));
	COUNT(SRAM_PJ, whole((double)mul(work.hit_bytes, plan.blocks) * LARGE_SRAM_BYTE_PJ));
	COUNT(ACTIVATION_PJ, whole(work.activation_pj));
	COUNT(LINK_PJ, whole(link_bytes * DRAM_BYTE_PJ));
#undef COUNT
}
