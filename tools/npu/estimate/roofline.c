// SPDX-License-Identifier: MIT
/* The roofline: each layer's modelled speed against its operations per byte, on log scales. */
#include <math.h>
#include <string.h>

#include "estimate.h"

#define HEIGHT 560
#define LEFT   80
#define RIGHT  700
#define TOP    50
#define BOTTOM 500

/* Roughly, for the font of the labels. */
#define LETTER_WIDTH  6.5
#define LETTER_HEIGHT 12
#define MAX_LABELS    64

/* Okabe and Ito's palette, which colour-blind readers can tell apart. */
static const char *const colours[] = { "#0072b2", "#cc79a7", "#e69f00", "#009e73",
				       "#d55e00", "#56b4e9", "#000000", "#f0e442" };

/* The powers of ten at the ends of an axis. */
struct scale {
	double low;
	double high;
};

struct box {
	double left;
	double right;
	double middle;
};

struct plot {
	FILE *file;
	const struct study *study;
	struct scale x;
	struct scale y;
	struct box labels[MAX_LABELS];
	size_t nr_labels;
};

/* Bytes on a separate path for weights count as those that take as long on the link. */
static double intensity(const struct npu_info *info, const struct npu_stats *cost)
{
	double weights = (double)cost->weight_link_bytes * info->link_mbps / info->weight_mbps;
	double in = (double)cost->read_bytes;

	in = info->weight_mbps == info->link_mbps ? in + weights : fmax(in, weights);
	return 2 * (double)cost->macs / fmax(in, (double)cost->write_bytes);
}

static double roof_tops(const struct study *study, const struct chip *chip)
{
	return peak_tops(&chip->info) * study->peak_share;
}

static double link_tb_per_s(const struct chip *chip)
{
	return chip->info.link_mbps * 1e-6;
}

static void include(struct scale *scale, double value)
{
	scale->low = fmin(scale->low, floor(log10(value / 1.2)));
	scale->high = fmax(scale->high, ceil(log10(value * 1.2)));
}

static double to_x(const struct plot *plot, double value)
{
	return LEFT + (log10(value) - plot->x.low) / (plot->x.high - plot->x.low) * (RIGHT - LEFT);
}

static double to_y(const struct plot *plot, double value)
{
	return BOTTOM -
	       (log10(value) - plot->y.low) / (plot->y.high - plot->y.low) * (BOTTOM - TOP);
}

static void put_text(FILE *file, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc(*text, file);
	}
}

static void draw_axes(const struct plot *plot)
{
	FILE *file = plot->file;

	for (int power = (int)plot->x.low; power <= plot->x.high; power++) {
		double value = pow(10, power), x = to_x(plot, value);

		fprintf(file, "<path d='M%.1f %dV%d' stroke='#ddd'/>\n", x, TOP, BOTTOM);
		fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n", x,
			BOTTOM + 18, value);
	}
	for (int power = (int)plot->y.low; power <= plot->y.high; power++) {
		double value = pow(10, power), y = to_y(plot, value);

		fprintf(file, "<path d='M%d %.1fH%d' stroke='#ddd'/>\n", LEFT, y, RIGHT);
		fprintf(file, "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", LEFT - 8,
			y + 4, value);
	}
	fprintf(file,
		"<text x='%d' y='%d' text-anchor='middle'>operations per byte of the busiest transfer, at the link's speed</text>\n",
		(LEFT + RIGHT) / 2, BOTTOM + 42);
	fprintf(file,
		"<text transform='translate(20 %d) rotate(-90)' text-anchor='middle'>modelled TOPS</text>\n",
		(TOP + BOTTOM) / 2);
}

static void draw_roof(const struct plot *plot, const struct chip *chip, const char *colour)
{
	double top = roof_tops(plot->study, chip), slope = link_tb_per_s(chip);
	double start = fmax(pow(10, plot->x.low), pow(10, plot->y.low) / slope);

	fprintf(plot->file,
		"<path d='M%.1f %.1fL%.1f %.1fH%d' fill='none' stroke='%s' stroke-width='2'/>\n",
		to_x(plot, start), to_y(plot, start * slope), to_x(plot, top / slope),
		to_y(plot, top), RIGHT, colour);
}

static void draw_layers(const struct plot *plot, const struct chip *chip)
{
	const struct study *study = plot->study;

	for (size_t i = 0; i < study->network.count; i++) {
		const struct npu_stats *cost = &chip->costs[i];
		double tops = modelled_tops(&chip->info, cost);

		fprintf(plot->file,
			"<circle cx='%.1f' cy='%.1f' r='4.5' fill='%s' stroke='white'><title>",
			to_x(plot, intensity(&chip->info, cost)), to_y(plot, tops),
			colours[study->swept ? (size_t)(chip - study->chips) : bound_of(cost)]);
		put_text(plot->file, study->network.layers[i].name);
		fprintf(plot->file, ": %.3g TOPS, bound: %s</title></circle>\n", tops,
			bound_names[bound_of(cost)]);
	}
}

static bool is_free(const struct plot *plot, const struct chip *chip, struct box box)
{
	for (const struct box *other = plot->labels; other < plot->labels + plot->nr_labels;
	     other++)
		if (box.left < other->right && other->left < box.right &&
		    fabs(box.middle - other->middle) < LETTER_HEIGHT)
			return false;
	for (size_t i = 0; i < plot->study->network.count; i++) {
		double x = to_x(plot, intensity(&chip->info, &chip->costs[i]));
		double y = to_y(plot, modelled_tops(&chip->info, &chip->costs[i]));

		if (x > box.left - 3 && x < box.right + 3 &&
		    fabs(y - box.middle) < LETTER_HEIGHT * 0.7)
			return false;
	}
	return box.right < RIGHT + 16;
}

/* Names as many layers as there is room for. The others have their tooltips. */
static void draw_labels(struct plot *plot, const struct chip *chip)
{
	for (size_t i = 0; i < plot->study->network.count && i < MAX_LABELS; i++) {
		const char *name = plot->study->network.layers[i].name;
		struct box box = {
			.left = to_x(plot, intensity(&chip->info, &chip->costs[i])) + 6,
			.middle = to_y(plot, modelled_tops(&chip->info, &chip->costs[i])) + 9,
		};

		box.right = box.left + (double)strlen(name) * LETTER_WIDTH;
		if (box.right >= RIGHT + 16) {
			box.left -= box.right - RIGHT;
			box.right = RIGHT;
			box.middle += 4;
		}
		if (box.left < LEFT || !is_free(plot, chip, box))
			continue;
		plot->labels[plot->nr_labels++] = box;
		fprintf(plot->file, "<text x='%.1f' y='%.1f' font-size='11'>", box.left,
			box.middle + 4);
		put_text(plot->file, name);
		fputs("</text>\n", plot->file);
	}
}

static void draw_legend(const struct plot *plot)
{
	const struct study *study = plot->study;
	int y = TOP + 10;

	fprintf(plot->file, "<text x='%d' y='%d' font-weight='bold'>%s</text>\n", RIGHT + 24, y,
		study->swept ? "chip" : "bound by");
	for (size_t i = 0; i < (study->swept ? study->nr_chips : NR_BOUNDS); i++) {
		y += 22;
		fprintf(plot->file,
			"<circle cx='%d' cy='%d' r='4.5' fill='%s'/><text x='%d' y='%d' font-size='11'>",
			RIGHT + 29, y - 4, colours[i], RIGHT + 40, y);
		put_text(plot->file, study->swept ? study->chips[i].label : bound_names[i]);
		fputs("</text>\n", plot->file);
	}
}

void draw_roofline(const struct study *study, const char *path)
{
	struct plot plot = { .study = study,
			     .x = { INFINITY, -INFINITY },
			     .y = { INFINITY, -INFINITY } };
	const struct chip *chips = study->chips, *end = chips + study->nr_chips;
	double width = RIGHT + 140;

	if (study->nr_chips > ARRAY_SIZE(colours))
		die_usage("--svg draws up to %zu chips, and the sweep has %zu", ARRAY_SIZE(colours),
			  study->nr_chips);
	for (const struct chip *chip = chips; chip < end; chip++) {
		width = fmax(width, RIGHT + 60 + (double)strlen(chip->label) * LETTER_WIDTH);
		include(&plot.x, roof_tops(study, chip) / link_tb_per_s(chip) / 2);
		include(&plot.x, roof_tops(study, chip) / link_tb_per_s(chip) * 2);
		include(&plot.y, roof_tops(study, chip));
		for (size_t i = 0; i < study->network.count; i++) {
			include(&plot.x, intensity(&chip->info, &chip->costs[i]));
			include(&plot.y, modelled_tops(&chip->info, &chip->costs[i]));
		}
	}

	plot.file = output_open(path);
	fprintf(plot.file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%.0f' height='%d' font-family='sans-serif' font-size='13'>\n",
		width, HEIGHT);
	fputs("<rect width='100%' height='100%' fill='white'/>\n", plot.file);
	fprintf(plot.file, "<text x='%d' y='30' font-size='16'>Modelled roofline", LEFT);
	if (!study->swept)
		fprintf(plot.file, ": %ux%u array, %.4g TOPS, %.4g GB/s link", chips->info.rows,
			chips->info.cols, roof_tops(study, chips), chips->info.link_mbps * 1e-3);
	fputs("</text>\n", plot.file);
	draw_axes(&plot);
	for (const struct chip *chip = chips; chip < end; chip++)
		draw_roof(&plot, chip, study->swept ? colours[chip - chips] : "#444");
	for (const struct chip *chip = chips; chip < end; chip++)
		draw_layers(&plot, chip);
	if (!study->swept)
		draw_labels(&plot, chips);
	draw_legend(&plot);
	fputs("</svg>\n", plot.file);
	output_commit(plot.file);
}
