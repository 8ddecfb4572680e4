// SPDX-License-Identifier: MIT
/* npu info: what the device is, and what it has done. */
#include "command.h"

static void report_device(const struct npu_info *info)
{
	report_text("device", "device", info->name);
	report_count("rows", "array rows", info->rows, "");
	report_count("cols", "array columns", info->cols, "");
	report_count("clock_mhz", "clock", info->clock_mhz, "MHz (modelled)");
	report_figure("modelled_peak_tops", "int8 peak", peak_tops(info), "TOPS (modelled)");
	report_count("link_mbps", "link, each way", info->link_mbps, "MB/s (modelled)");
	report_count("weight_mbps", "weight streaming", info->weight_mbps, "MB/s (modelled)");
	report_count("weight_buffers", "weight buffers", info->weight_buffers, "");
	report_bytes("activation_bytes", "activation memory", info->activation_bytes);
	report_bytes("sram_bytes", "weight SRAM", info->sram_bytes);
	report_bytes("sram_used_bytes", "  in use", info->sram_used_bytes);
	report_bytes("sram_pin_quota_bytes", "  a client may pin", info->sram_pin_quota_bytes);
	report_count("max_queues", "queues for a client", info->max_queues, "");
	report_count("queue_depth", "jobs in a queue", info->queue_depth, "");
	report_bytes("max_alloc_bytes", "largest allocation", info->max_alloc_bytes);
}

static void report_totals(const struct npu_stats *stats)
{
	report_count("jobs", "jobs completed", stats->jobs, "");
	report_count("commands", "  commands", stats->commands, "");
	report_count("engine_ns", "  engine time", stats->engine_ns, "ns (wall time)");
	report_count("macs", "  multiply-accumulates", stats->macs, "");
	report_bytes("read_bytes", "  operands read", stats->read_bytes);
	report_bytes("write_bytes", "  results written", stats->write_bytes);
	report_bytes("weight_sram_bytes", "  weights from SRAM", stats->weight_sram_bytes);
	report_bytes("weight_link_bytes", "  weights over the link", stats->weight_link_bytes);
	report_bytes("fill_bytes", "  weights loaded to SRAM", stats->fill_bytes);
	report_count("cycles", "  cycles", stats->cycles, "(modelled)");
	report_count("array_cycles", "  array cycles", stats->array_cycles, "(modelled)");
	report_figure("modelled_uj", "  energy", npu_modelled_joules(stats) * 1e6, "uJ (modelled)");
}

void info_command(int argc, char **argv)
{
	static const struct argp argp = {
		.doc = "Describe the device, and show its totals over all clients.",
		.children = report_options,
	};
	struct npu_device *dev;
	struct npu_stats stats;
	struct npu_info info;

	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	check(npu_open(NULL, &dev));
	check(npu_get_info(dev, &info));
	check(npu_get_stats(dev, &stats));
	npu_close(dev);

	report_device(&info);
	report_totals(&stats);
	report_end();
}
