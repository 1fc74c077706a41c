#include "tracer/dump/census.h"

#include "tracer/core/intern.h"
#include "tracer/core/settings.h"
#include "tracer/dump/reach.h"
#include "tracer/lang/python.h"
#include "tracer/lang/python_search.h"
#include "tracer/ledger/journal.h"

enum { MAX_BLOCKS = 8192, MAX_TENSORS = 1000, FAILURE_SECONDS = 2 };

/* What census() in python/holders/ takes. A row with no bytes is a site's module. If its
 * site is GMT_NONE or more, it is the failing thread, and the rest is the ordinal of its GPU. */
struct row {
	uint64_t site;
	uint64_t address;
	uint64_t bytes;
};

struct census {
	struct gmt_dump *dump;
	struct gmt_failing failing;
	GMT_LIST(struct row) rows; /* blocks first, the largest first */
	char *line;		   /* what is left of the one that is being read */
};

static int largest_first(const void *a, const void *b)
{
	return gmt_order(((const struct row *)b)->bytes, ((const struct row *)a)->bytes);
}

static void list_blocks(struct census *census)
{
	struct gmt_dump *dump = census->dump;
	GMT_EACH(block, dump->blocks) {
		enum gmt_kind kind = block->site->key.kind;
		if (block->site->export_index != GMT_NONE && block->bytes &&
		    (gmt_kind_category(kind) == GMT_CATEGORY_LIVE || kind == GMT_KIND_PINNED))
			GMT_PUSH(dump->arena, census->rows,
				 (struct row){ block->site->export_index, block->address,
					       block->bytes });
	}
	GMT_SORT(census->rows, largest_first);
	census->rows.count = gmt_min(census->rows.count, MAX_BLOCKS);
	for (size_t i = 0; i < gmt_min(census->rows.count, MAX_TENSORS); i++)
		GMT_PUSH(dump->arena, dump->snapshot.tensors,
			 (struct gmt_tensor){ .site = (uint32_t)census->rows.items[i].site,
					      .address = census->rows.items[i].address,
					      .bytes = census->rows.items[i].bytes });
}

static void list_modules(struct census *census)
{
	struct gmt_dump *dump = census->dump;
	GMT_EACH(site, dump->snapshot.sites) {
		if (site->tag.module_object && !site->tag.module_path)
			GMT_PUSH(dump->arena, census->rows,
				 (struct row){ (uint64_t)(site - dump->snapshot.sites.items),
					       site->tag.module_object, 0 });
	}
	const struct gmt_pool_record *pool = census->failing.pool;
	uint64_t ordinal = pool ? pool->gpu->facts.ordinal : GMT_NONE;
	if (census->failing.thread)
		GMT_PUSH(dump->arena, census->rows,
			 (struct row){ GMT_NONE + ordinal, census->failing.thread, 0 });
}

/* NULL for an empty field. */
static const char *next_text(struct census *census)
{
	const char *text = strsep(&census->line, "\t");
	return text && *text ? text : NULL;
}

static uint64_t next_number(struct census *census)
{
	const char *text = next_text(census);
	return text ? strtoull(text, NULL, 10) : 0;
}

static const char *next_lasting_text(struct census *census)
{
	gmt_lock();
	const char *text = gmt_intern_text(next_text(census));
	gmt_unlock();
	return text;
}

static void read_tensor(struct census *census, uint64_t index)
{
	struct gmt_dump *dump = census->dump;
	if (index >= dump->snapshot.tensors.count)
		return;
	struct gmt_tensor *tensor = &dump->snapshot.tensors.items[index];
	const char *role = next_text(census);
	for (uint32_t i = 0; i < GMT_ROLE_COUNT; i++)
		tensor->role = gmt_same_text(role, gmt_role_names[i]) ? i : tensor->role;
	tensor->name = next_text(census);
	tensor->dtype = next_text(census);
	while (census->line)
		GMT_PUSH(dump->arena, tensor->shape, next_number(census));
}

static void read_site(struct census *census, uint64_t index)
{
	if (index >= census->dump->snapshot.sites.count)
		return;
	struct gmt_site *site = &census->dump->snapshot.sites.items[index];
	/* A model that has gone out of reach is still what it was. */
	const char *holder = next_lasting_text(census);
	if (!holder && site->seen.holder)
		return;
	site->seen.holder = holder;
	site->seen.bytes = next_number(census);
	site->seen.weights_bytes = next_number(census);
	site->seen.gradients_bytes = next_number(census);
	site->seen.optimizer_bytes = next_number(census);
	site->seen.kv_cache_bytes = next_number(census);
	site->seen.shown_bytes = next_number(census);
	gmt_ledger_lock();
	census->dump->sites[index]->facts.seen = site->seen;
	gmt_unlock();
}

/* The module may be gone, and another object at its address. */
static void read_module(struct census *census, uint64_t index)
{
	if (index >= census->dump->snapshot.sites.count)
		return;
	struct gmt_tag *tag = &census->dump->snapshot.sites.items[index].tag;
	if (!gmt_same_text(next_text(census), tag->module_class))
		return;
	tag->module_path = next_lasting_text(census);
	gmt_ledger_lock();
	census->dump->sites[index]->tag = gmt_tag_intern(tag);
	gmt_unlock();
}

/* A limit is in bytes, or in billionths of the GPU. */
static void read_limit(struct census *census, uint64_t bytes)
{
	struct gmt_pool_record *pool = census->failing.pool;
	double share = (double)next_number(census) / 1e9;
	if (!pool || !gmt_same_text(next_text(census), pool->name))
		return;
	gmt_ledger_lock();
	pool->limit_bytes = bytes + (uint64_t)(share * (double)pool->gpu->facts.capacity_bytes);
	census->dump->snapshot.pools.items[pool->export_index].limit_bytes = pool->limit_bytes;
	gmt_unlock();
}

static void read_step(struct census *census, uint64_t layers)
{
	struct gmt_step step = { .layers = layers };
	step.layers_done = next_number(census);
	step.layer_input_bytes = next_number(census);
	step.output_bytes = next_number(census);
	step.batch = next_number(census);
	step.tokens = next_number(census);
	step.tokens_done = next_number(census);
	step.trainable_bytes = next_number(census);
	step.float32_bytes = next_number(census);
	step.state_bytes = next_number(census);
	step.is_eval = next_number(census);
	step.has_optimizer = next_number(census);
	step.module_path = next_lasting_text(census);
	step.module_class = next_lasting_text(census);
	step.model_base = next_lasting_text(census);
	gmt_oom_record_step(census->dump, census->failing.thread, &step);
}

static void read_answer(struct census *census, char *answer)
{
	static const struct {
		const char *word;
		void (*read)(struct census *census, uint64_t first);
	} readers[] = {
		{ "tensor", read_tensor }, { "site", read_site }, { "module", read_module },
		{ "limit", read_limit },   { "step", read_step },
	};
	while ((census->line = strsep(&answer, "\n"))) {
		const char *word = next_text(census);
		for (size_t i = 0; i < GMT_LENGTH(readers); i++)
			if (gmt_same_text(word, readers[i].word))
				readers[i].read(census, next_number(census));
	}
}

void gmt_census_take(struct gmt_dump *dump, bool may_search, struct gmt_failing failing)
{
	struct census census = { .dump = dump, .failing = failing };
	uint32_t seconds = gmt_settings()->options.holders_s;
	list_blocks(&census);
	bool is_hurried = dump->snapshot.ending == GMT_ENDING_SIGTERM ||
			  dump->snapshot.trigger == GMT_TRIGGER_OUT_OF_MEMORY;
	if (dump->snapshot.trigger != GMT_TRIGGER_CHECKPOINT)
		gmt_reach_take(dump,
			       is_hurried ? (uint32_t)gmt_min(seconds, FAILURE_SECONDS) : seconds);
	if (!seconds || !gmt_python_is_running() ||
	    !((may_search && census.rows.count) || failing.thread))
		return;
	list_modules(&census);
	const char *answer = gmt_python_search(
		dump->arena, gmt_holders_source, "census", census.rows.items,
		census.rows.count * sizeof(struct row),
		failing.thread ? (uint32_t)gmt_min(seconds, FAILURE_SECONDS) : seconds);
	if (answer && *answer)
		read_answer(&census, (char *)answer);
}
