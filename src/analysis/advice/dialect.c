#include "analysis/advice/dialect.h"

bool gmt_stack_has(const struct gmt_snapshot *snapshot, uint32_t stack, const char *file,
		   const char *function)
{
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; file && i < trace.count; i++)
		if (gmt_contains(trace.items[i]->file, file) &&
		    (!function || gmt_same_text(trace.items[i]->function, function)))
			return true;
	return false;
}

static void take_words(const char **ours, const char *theirs)
{
	*ours = *ours ? *ours : theirs;
}

struct gmt_dialect gmt_dialect_for(const struct gmt_budget *budget)
{
	struct gmt_dialect words = { 0 };
	for (const struct gmt_dialect *row = budget->framework->dialects; row; row++) {
		bool is_last = !row->file && !row->model_base;
		if (is_last ||
		    (row->model_base &&
		     gmt_same_text(row->model_base, budget->failure->step.model_base)) ||
		    gmt_stack_has(budget->snapshot, budget->failure->stack, row->file,
				  row->function)) {
			take_words(&words.batch_setting, row->batch_setting);
			take_words(&words.accumulation_setting, row->accumulation_setting);
			take_words(&words.checkpointing, row->checkpointing);
			take_words(&words.no_grad, row->no_grad);
			take_words(&words.move_results, row->move_results);
			take_words(&words.half_precision, row->half_precision);
			take_words(&words.plain_optimizer, row->plain_optimizer);
			take_words(&words.host_array, row->host_array);
			is_last |= row->is_whole;
		}
		if (is_last)
			break;
	}
	take_words(&words.host_array, budget->framework->host_array);
	return words;
}
