#include "render/common/words.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/frameworks/table.h"
#include "base/file.h"

enum { MAX_COMMAND_BYTES = 48, MAX_FUNCTION_BYTES = 200, MAX_SOURCE_BYTES = 8 << 20 };

const char *gmt_words_tag(const struct gmt_finding *finding)
{
	if (finding->excused_by)
		return "accepted";
	return gmt_finding_is_small(finding) ? "small" : finding->kind->tag;
}

const char *gmt_words_sentence(struct gmt_arena *arena, const struct gmt_merged *merged)
{
	return gmt_arena_printf(
		arena, "%s %s",
		gmt_blame_text(arena, merged->member->snapshot, merged->finding->place.location),
		merged->finding->summary);
}

const char *gmt_words_gate_reason(struct gmt_arena *arena, const struct gmt_job *job,
				  const struct gmt_merged_list *findings)
{
	if (findings->count && findings->items[0].finding->fails)
		return gmt_words_sentence(arena, findings->items);
	if (job->death && !job->absences.fails)
		return job->death;
	return job->gaps.count ? job->gaps.items[0] : "";
}

static void add_rate(struct gmt_details *details, const struct gmt_finding *finding)
{
	double rate = finding->bytes_per_second;
	bool is_slow = rate < (double)GMT_MIB;
	bool fills = finding->seconds_to_full >= 0;
	if (rate > 0 && rate <= 1e15)
		GMT_ADD_DETAIL(details, "rate", 0, "%s %s%s%s%s",
			       gmt_size((uint64_t)(is_slow ? rate * 3600 : rate)).text,
			       is_slow ? "an hour" : "a second",
			       finding->reserve_per_second > 0 ? " with the reserve that it strands"
							       : "",
			       fills ? ", which fills the GPU in " : "",
			       fills ? gmt_duration(finding->seconds_to_full).text : "");
}

struct gmt_details gmt_words_details(struct gmt_arena *arena, const struct gmt_job *job,
				     const struct gmt_merged *merged, bool all)
{
	const struct gmt_finding *finding = merged->finding;
	struct gmt_details details = { .arena = arena, .all = all };
	if (job->members.count > 1)
		GMT_ADD_DETAIL(
			&details, "in", 0, merged->members.count > 1 ? "%s, %s in all" : "%s only",
			gmt_job_name_members(arena, job, merged), gmt_size(merged->bytes).text);
	if (finding->kind->describe)
		finding->kind->describe(&details, merged->member->snapshot, finding);
	if (finding->evidence)
		GMT_ADD_DETAIL(&details, "evidence", 0, "%s", finding->evidence);
	if (finding->held_by)
		GMT_ADD_DETAIL(&details, "held by", 0, "%s", finding->held_by);
	else if (finding->site != GMT_NONE &&
		 gmt_same_text(merged->member->snapshot->sites.items[finding->site].held_as,
			       "none"))
		GMT_ADD_DETAIL(
			&details, "held by", 0, "%s",
			"no holder was found among Python's objects; native code may have it");
	add_rate(&details, finding);
	return details;
}

const char *gmt_words_idle_context(struct gmt_arena *arena, const struct gmt_job *job,
				   const struct gmt_merged *merged)
{
	return gmt_arena_printf(
		arena, "%s made %" PRIu64 " context%s that never held any data, costing %s in %s",
		gmt_blame_stack_text(arena, merged->member->snapshot, merged->stack), merged->count,
		gmt_plural(merged->count), gmt_size(merged->bytes).text,
		gmt_job_name_members(arena, job, merged));
}

const char *gmt_words_pool(struct gmt_arena *arena, const struct gmt_pool *pool)
{
	if (pool->kind == GMT_POOL_DRIVER)
		return "the driver's rounding to whole pages";
	if (pool->kind == GMT_POOL_OPAQUE)
		return gmt_arena_printf(
			arena, "%s: its blocks are not traced, so part of it may be in use",
			pool->name);
	if (pool->kind == GMT_POOL_ARENA)
		return gmt_arena_printf(arena, "%s: empty, in a pool that never shrinks",
					pool->name);
	if (pool->kind == GMT_POOL_QUEUE)
		return gmt_arena_printf(arena, "%s: no longer used, and queued to be freed",
					pool->name);
	const char *gaps = gmt_framework_of(pool)->has_tensors ? "gaps between live tensors"
							       : "gaps between live buffers";
	const struct {
		uint64_t bytes;
		const char *text;
		const char *alone;
	} parts[] = {
		{ gmt_excess(pool->releasable_bytes, pool->dead_stream_bytes), "releasable",
		  "a cache, all of it releasable" },
		{ pool->dead_stream_bytes, "releasable but left by destroyed streams",
		  "left by destroyed streams, and releasable" },
		{ gmt_pool_fragmented(pool), gaps + strlen("gaps "), gaps },
		{ pool->graph_bytes, "kept for CUDA graphs", "kept for CUDA graphs" },
		{ pool->private_bytes, "in private pools", "in private pools" },
		{ pool->failed_capture_bytes, "stuck since a graph capture failed",
		  "stuck since a graph capture failed" },
	};
	const char *text = NULL;
	for (size_t i = 0; i < GMT_LENGTH(parts); i++) {
		if (parts[i].bytes == gmt_pool_reserve(pool))
			return gmt_arena_printf(arena, "%s: %s", pool->name, parts[i].alone);
		if (parts[i].bytes)
			text = gmt_arena_printf(arena, "%s%s %s %s", text ? text : pool->name,
						text ? "," : ":", gmt_size(parts[i].bytes).text,
						parts[i].text);
	}
	return text ? text : pool->name;
}

const char *gmt_words_pool_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 const struct gmt_pool *pool)
{
	bool has_line =
		pool->stack != GMT_NONE && snapshot->stacks.items[pool->stack].caller != GMT_NONE;
	return has_line ? gmt_blame_stack_text(arena, snapshot, pool->stack) : NULL;
}

const char *gmt_words_moment(const struct gmt_snapshot *snapshot)
{
	static const char *const moments[] = {
		[GMT_TRIGGER_EXIT] = "at exit",
		[GMT_TRIGGER_SIGNAL] = "on a signal",
		[GMT_TRIGGER_REQUEST] = "on request",
		[GMT_TRIGGER_OUT_OF_MEMORY] = "on running out of memory",
		[GMT_TRIGGER_CHECKPOINT] = "at its last checkpoint",
	};
	return snapshot->ending == GMT_ENDING_SIGTERM ? "on SIGTERM" : moments[snapshot->trigger];
}

/* Of each word that is a path, only the last part. */
static const char *without_folders(struct gmt_arena *arena, const char *command, size_t most_words)
{
	char *copy = gmt_arena_alloc(arena, strlen(command) + 1, 1);
	char *end = copy;
	if (!copy)
		return command;
	for (; *command && most_words; most_words--) {
		size_t length = strcspn(command, " ");
		const char *slash =
			length > 1 && command[0] != '-' ? memrchr(command, '/', length - 1) : NULL;
		const char *start = slash ? slash + 1 : command;
		command += length + strspn(command + length, " ");
		end = mempcpy(end, start, (size_t)(command - start));
	}
	memcpy(end, command, strlen(command) + 1);
	return copy;
}

const char *gmt_words_command(struct gmt_arena *arena, const char *command)
{
	const char *text = without_folders(arena, command, 1);
	if (strlen(text) > MAX_COMMAND_BYTES)
		text = without_folders(arena, command, SIZE_MAX);
	size_t length = strlen(text);
	if (length <= MAX_COMMAND_BYTES)
		return text;
	/* The script comes early, and the arguments that tell runs apart mostly late. */
	size_t head = MAX_COMMAND_BYTES * 2 / 3;
	size_t tail = length - (MAX_COMMAND_BYTES - head - strlen("..."));
	while (head && (text[head] & 0xC0) == 0x80)
		head--;
	while ((text[tail] & 0xC0) == 0x80)
		tail++;
	return gmt_arena_printf(arena, "%.*s...%s", (int)head, text, text + tail);
}

const char *gmt_words_source(const struct gmt_device *device)
{
	static const char *const sources[] = {
		[GMT_SOURCE_KERNEL] = "the figure that nvidia-smi shows",
		[GMT_SOURCE_NVML] = "from NVML; the split is an estimate",
		[GMT_SOURCE_FREE_MEMORY] =
			"an estimate from free-memory readings, which count other processes too",
		[GMT_SOURCE_CALLS] = "an estimate from CUDA calls alone, without the context",
	};
	return sources[device->source];
}

const char *gmt_words_location(struct gmt_arena *arena, const struct gmt_location *location)
{
	const char *function = location->function ? location->function : "?";
	const char *cut = strlen(function) > MAX_FUNCTION_BYTES ? "..." : "";
	if (location->file)
		return gmt_arena_printf(arena, "%.*s%s  %s:%" PRIu32, MAX_FUNCTION_BYTES, function,
					cut, location->file, location->line);
	if (location->module)
		return gmt_arena_printf(arena, "%.*s%s  %s+0x%" PRIx64, MAX_FUNCTION_BYTES,
					function, cut, gmt_basename(location->module),
					location->offset);
	return function;
}

char *gmt_words_read_source(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			    const char *path)
{
	struct gmt_error ignored;
	struct stat status;
	size_t length;
	if (path[0] != '/' && snapshot->process.directory)
		path = gmt_arena_printf(arena, "%s/%s", snapshot->process.directory, path);
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9 >
		    snapshot->process.start_time)
		return NULL;
	return gmt_file_read(arena, path, MAX_SOURCE_BYTES, &length, &ignored);
}
