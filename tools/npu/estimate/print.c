// SPDX-License-Identifier: MIT
/* Estimates as a table, CSV or JSON. */
#include <inttypes.h>
#include <string.h>

#include <csv.h>

#include "estimate.h"
#include "json_output.h"

#define COUNTER(name)                                   \
	{                                               \
#name, offsetof(struct npu_stats, name) \
	}

const struct counter counters[] = {
	COUNTER(cycles),
	COUNTER(array_cycles),
	COUNTER(stall_vector_cycles),
	COUNTER(stall_link_cycles),
	COUNTER(stall_weight_cycles),
	COUNTER(stall_capacity_cycles),
	COUNTER(macs),
	COUNTER(read_bytes),
	COUNTER(write_bytes),
	COUNTER(weight_sram_bytes),
	COUNTER(weight_link_bytes),
	COUNTER(refetch_bytes),
	COUNTER(array_pj),
	COUNTER(vector_pj),
	COUNTER(sram_pj),
	COUNTER(activation_pj),
	COUNTER(link_pj),
	{ NULL },
};

const char *const bound_names[NR_BOUNDS] = { "array", "vector", "link", "weights", "capacity" };

enum bound bound_of(const struct npu_stats *stats)
{
	const uint64_t stalls[NR_BOUNDS] = { 0, stats->stall_vector_cycles,
					     stats->stall_link_cycles, stats->stall_weight_cycles,
					     stats->stall_capacity_cycles };
	enum bound bound = BOUND_ARRAY;

	if (stats->cycles - stats->array_cycles < stats->cycles / 10)
		return bound;
	for (enum bound other = BOUND_VECTOR; other < NR_BOUNDS; other++)
		if (stalls[other] > stalls[bound])
			bound = other;
	return bound;
}

double modelled_tops(const struct npu_info *info, const struct npu_stats *stats)
{
	return peak_tops(info) * npu_modelled_utilization(info, stats);
}

/* A named number. CSV and JSON have the same ones. */
struct field {
	const char *name;
	char text[32];
};

#define MAX_FIELDS (ARRAY_SIZE(counters) + 4)

static struct field count_field(const char *name, uint64_t count)
{
	struct field field = { name };

	snprintf(field.text, sizeof(field.text), "%" PRIu64, count);
	return field;
}

static struct field figure_field(const char *name, double figure)
{
	struct field field = { name };

	snprintf(field.text, sizeof(field.text), "%.6g", figure);
	return field;
}

/* These fill @fields, and end them with a NULL name. */
static const struct field *chip_fields(struct field *fields, const struct npu_info *info)
{
	struct field *next = fields;

	*next++ = count_field("rows", info->rows);
	*next++ = count_field("cols", info->cols);
	*next++ = count_field("clock_mhz", info->clock_mhz);
	*next++ = count_field("weight_buffers", info->weight_buffers);
	*next++ = count_field("sram_kib", info->sram_bytes / 1024);
	*next++ = count_field("activation_kib", info->activation_bytes / 1024);
	*next++ = count_field("link_mbps", info->link_mbps);
	*next++ = count_field("weight_mbps", info->weight_mbps);
	next->name = NULL;
	return fields;
}

static const struct field *cost_fields(struct field *fields, const struct npu_info *info,
				       const struct npu_stats *cost)
{
	struct field *next = fields;

	for (const struct counter *counter = counters; counter->name; counter++)
		*next++ = count_field(counter->name, counter_of(cost, counter));
	*next++ = figure_field("utilization", npu_modelled_utilization(info, cost));
	*next++ = figure_field("modelled_us", npu_modelled_seconds(info, cost) * 1e6);
	*next++ = figure_field("modelled_tops", modelled_tops(info, cost));
	*next++ = figure_field("modelled_uj", npu_modelled_joules(cost) * 1e6);
	next->name = NULL;
	return fields;
}

static void print_csv_fields(const struct field *fields, bool names)
{
	for (; fields->name; fields++)
		printf(",%s", names ? fields->name : fields->text);
}

/* With no @name, prints the header. */
static void print_csv_row(const char *name, const struct npu_info *info,
			  const struct npu_stats *cost)
{
	struct field fields[MAX_FIELDS];
	/* A spreadsheet would run such a name as a formula. */
	char *text = format_text("%s%s", name && strspn(name, "=+-@") ? "'" : "", name ?: "name");

	if (strpbrk(text, "\",;"))
		csv_fwrite(stdout, text, strlen(text));
	else
		fputs(text, stdout);
	free(text);
	print_csv_fields(chip_fields(fields, info), !name);
	print_csv_fields(cost_fields(fields, info, cost), !name);
	printf(",%s\n", name ? bound_names[bound_of(cost)] : "bound");
}

void print_csv(const struct study *study)
{
	print_csv_row(NULL, &study->chips->info, &study->chips->total);
	for (const struct chip *chip = study->chips; chip < study->chips + study->nr_chips; chip++)
		for (size_t i = 0; i < study->network.count; i++)
			print_csv_row(study->network.layers[i].name, &chip->info, &chip->costs[i]);
}

/* Objects are printed one by one, because a sweep can have a million. */
static void print_json_object(const char *name, const struct field *fields, const char *bound)
{
	struct json_object *object = json_object_new_object();

	if (name)
		put_text(object, "name", name);
	for (; fields->name; fields++)
		put_digits(object, fields->name, fields->text);
	if (bound)
		put_text(object, "bound", bound);
	write_json(stdout, object);
}

static void print_json_cost(const char *name, const struct chip *chip, const struct npu_stats *cost)
{
	struct field fields[MAX_FIELDS];

	print_json_object(name, cost_fields(fields, &chip->info, cost),
			  bound_names[bound_of(cost)]);
}

void print_json(const struct study *study)
{
	struct field fields[MAX_FIELDS];

	fputs(study->swept ? "{\"sweep\":[\n" : "", stdout);
	for (const struct chip *chip = study->chips; chip < study->chips + study->nr_chips;
	     chip++) {
		printf("%s{\"device\":", chip == study->chips ? "" : ",\n");
		print_json_object(NULL, chip_fields(fields, &chip->info), NULL);
		fputs(",\n  \"layers\":[", stdout);
		for (size_t i = 0; i < study->network.count; i++) {
			fputs(i ? ",\n    " : "\n    ", stdout);
			print_json_cost(study->network.layers[i].name, chip, &chip->costs[i]);
		}
		fputs("],\n  \"total\":", stdout);
		print_json_cost(NULL, chip, &chip->total);
		putchar('}');
	}
	puts(study->swept ? "]}" : "");
}

static int characters(const char *utf8)
{
	int count = 0;

	for (; *utf8; utf8++)
		count += (*utf8 & 0xc0) != 0x80;
	return count;
}

static void print_table_row(const char *name, int width, const struct npu_info *info,
			    const struct npu_stats *cost)
{
	printf("%s%*s %12" PRIu64 " %12" PRIu64 " %5.1f%% %10.2f %7.2f %10.2f  %s\n", name,
	       width - characters(name), "", cost->cycles, cost->array_cycles,
	       100 * npu_modelled_utilization(info, cost), npu_modelled_seconds(info, cost) * 1e6,
	       modelled_tops(info, cost), npu_modelled_joules(cost) * 1e6,
	       bound_names[bound_of(cost)]);
}

static double percent(uint64_t part, double all)
{
	return 100 * (double)part / all;
}

static void print_breakdown(const struct npu_stats *total)
{
	double cycles = (double)total->cycles, pj = npu_modelled_joules(total) * 1e12;

	printf("\ncycles   array %.1f%%; stalls: vector %.1f%%, link %.1f%%, weights %.1f%%, capacity %.1f%%\n",
	       percent(total->array_cycles, cycles), percent(total->stall_vector_cycles, cycles),
	       percent(total->stall_link_cycles, cycles),
	       percent(total->stall_weight_cycles, cycles),
	       percent(total->stall_capacity_cycles, cycles));
	printf("MB       read %.2f, written %.2f, read again %.2f; weights from SRAM %.2f, streamed %.2f\n",
	       (double)total->read_bytes / 1e6, (double)total->write_bytes / 1e6,
	       (double)total->refetch_bytes / 1e6, (double)total->weight_sram_bytes / 1e6,
	       (double)total->weight_link_bytes / 1e6);
	printf("energy   array %.1f%%, vector %.1f%%, SRAM %.1f%%, activation memory %.1f%%, link %.1f%%\n",
	       percent(total->array_pj, pj), percent(total->vector_pj, pj),
	       percent(total->sram_pj, pj), percent(total->activation_pj, pj),
	       percent(total->link_pj, pj));
}

/* A row for each layer or, in a sweep, for each chip. */
void print_table(const struct study *study)
{
	size_t count = study->swept ? study->nr_chips : study->network.count;
	const struct chip *chips = study->chips;
	int width = characters("layer");

	for (size_t i = 0; i < count; i++) {
		int needed = characters(study->swept ? chips[i].label :
						       study->network.layers[i].name);

		width = needed > width ? needed : width;
	}

	if (study->swept)
		puts("Modelled totals for each chip. Energy is a rough estimate.");
	else
		printf("Modelled on a %ux%u array at %u MHz (%.2f TOPS). Energy is a rough estimate.\n",
		       chips->info.rows, chips->info.cols, chips->info.clock_mhz,
		       peak_tops(&chips->info));
	printf("\n%-*s %12s %12s %6s %10s %7s %10s  %s\n", width, study->swept ? "chip" : "layer",
	       "cycles", "array cycles", "util", "us", "TOPS", "uJ", "bound");

	for (size_t i = 0; i < count; i++) {
		if (study->swept)
			print_table_row(chips[i].label, width, &chips[i].info, &chips[i].total);
		else
			print_table_row(study->network.layers[i].name, width, &chips->info,
					&chips->costs[i]);
	}
	if (study->swept)
		return;
	if (count > 1)
		print_table_row("total", width, &chips->info, &chips->total);
	print_breakdown(&chips->total);
}
