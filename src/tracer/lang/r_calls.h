/* R's calls as text. Under Rscript there are no line numbers, and the call is what there is to
 * search one's script for. */
#pragma once

#include "tracer/lang/r_objects.h"

/* Always terminated; what does not fit is left off. Start it with gmt_r_clear(). */
struct gmt_r_line {
	size_t length;
	char bytes[1024];
};

void gmt_r_clear(struct gmt_r_line *line);
void gmt_r_put(struct gmt_r_line *line, const char *text);
void gmt_r_put_text(struct gmt_r_line *line, struct gmt_r_text text);

/* What the call calls: "torch_randn", "self$fc1", "torch::nn_linear" or "<anonymous>". */
void gmt_r_put_function(struct gmt_r_reader *reader, struct gmt_r_line *line, const void *call);

/* The start of the call: "torch_randn(n, 3, device = ...)". */
void gmt_r_put_call(struct gmt_r_reader *reader, struct gmt_r_line *line, const void *call,
		    bool with_numbers);
