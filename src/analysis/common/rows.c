#include "analysis/common/rows.h"

#include "analysis/common/garbage.h"
#include "analysis/frameworks/table.h"
#include "base/map.h"
#include "base/units.h"

enum { MAX_PARTS = 3, TRIFLE_SHARE = 20 };

struct gathering {
	struct gmt_arena *arena;
	const struct gmt_snapshot *snapshot;
	struct gmt_map by_key;
	GMT_LIST(struct gmt_row *) rows;
};

static void add_to_row(struct gathering *gathering, const struct gmt_site *site, enum gmt_role role,
		       uint64_t bytes, uint64_t count)
{
	struct gmt_arena *arena = gathering->arena;
	struct gmt_place place = gmt_blame(gathering->snapshot, site->stack);
	uint64_t key = gmt_hash_word(gmt_hash_word(place.key, site->kind), role);
	bool label_matters = site->kind == GMT_KIND_LIBRARY || site->kind == GMT_KIND_OTHER;
	key = gmt_hash_text(gmt_hash_word(key, (uintptr_t)site->workspace),
			    label_matters ? site->tag.label : NULL);
	struct gmt_row *row = gmt_map_record(arena, &gathering->by_key, key, sizeof(*row));
	if (!row || (!row->site && !GMT_PUSH(arena, gathering->rows, row)))
		return;
	row->role = role;
	row->bytes += bytes;
	row->count += count;
	if (bytes > row->largest_bytes) {
		row->largest_bytes = bytes;
		row->site = site;
		row->place = place;
	}
	if (gmt_kind_category(site->kind) != GMT_CATEGORY_CONTEXT)
		GMT_PUSH(arena, row->parts, (struct gmt_part){ .site = site, .bytes = bytes });
}

/* A site's blocks are shared out among its roles as its bytes are. */
static void add_site(struct gathering *gathering, const struct gmt_site *site,
		     struct gmt_roles roles, uint64_t bytes, uint64_t count)
{
	if (gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
		roles.bytes[GMT_ROLE_OTHER] = bytes;
	for (enum gmt_role role = 0; role < GMT_ROLE_COUNT; role++) {
		double share = (double)roles.bytes[role] / (double)bytes;
		if (roles.bytes[role])
			add_to_row(gathering, site, role, roles.bytes[role],
				   share < 1 ? (uint64_t)(share * (double)count) + 1 : count);
	}
}

static int largest_first(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_row *)b)->bytes, ((const struct gmt_row *)a)->bytes);
}

static bool is_named_by_role(const struct gmt_row *row)
{
	return row->role != GMT_ROLE_OTHER && row->role != GMT_ROLE_WORKSPACE;
}

static const char *describe_row(struct gmt_arena *arena, const struct gmt_row *row)
{
	const char *what = gmt_breakdown_describe(arena, row->site, row->count);
	return is_named_by_role(row)
		       ? gmt_arena_printf(arena, "%s in %s", gmt_role_words(row->role), what)
		       : what;
}

static struct gmt_rows finish(struct gathering *gathering)
{
	struct gmt_rows rows;
	if (!GMT_RESERVE(gathering->arena, rows, gathering->rows.count))
		return rows;
	GMT_EACH(row, gathering->rows) {
		(*row)->what = describe_row(gathering->arena, *row);
		rows.items[rows.count++] = **row;
	}
	GMT_SORT(rows, largest_first);
	return rows;
}

struct gmt_rows gmt_breakdown_rows(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				   uint32_t device, enum gmt_category category, bool at_peak)
{
	struct gathering gathering = { .arena = arena, .snapshot = snapshot };
	GMT_EACH(site, snapshot->sites) {
		if (site->device != device || gmt_kind_category(site->kind) != category)
			continue;
		if (at_peak && site->peak_bytes)
			add_site(&gathering, site, gmt_roles_at_peak(site), site->peak_bytes,
				 site->peak_count);
		else if (!at_peak && site->bytes)
			add_site(&gathering, site, gmt_roles_now(snapshot, site), site->bytes,
				 site->count);
	}
	return finish(&gathering);
}

struct gmt_rows gmt_failure_rows(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 const struct gmt_failure *failure)
{
	struct gathering gathering = { .arena = arena, .snapshot = snapshot };
	GMT_EACH(share, failure->sites) {
		if (share->bytes)
			add_site(&gathering, &snapshot->sites.items[share->site],
				 gmt_roles_at_failure(snapshot, failure, share), share->bytes,
				 share->count);
	}
	return finish(&gathering);
}

void gmt_rows_by_role(struct gmt_arena *arena, struct gmt_rows *rows)
{
	struct gmt_map firsts = { 0 };
	size_t kept = 0;
	GMT_EACH(row, *rows) {
		uint64_t key = is_named_by_role(row) ? row->role : (uintptr_t)row->site->workspace;
		void **slot = key ? gmt_map_slot(arena, &firsts, key) : NULL;
		struct gmt_row *first = slot ? *slot : NULL;
		if (!first) {
			if (slot)
				*slot = &rows->items[kept];
			rows->items[kept++] = *row;
			continue;
		}
		first->bytes += row->bytes;
		first->count += row->count;
		first->other_lines++;
		GMT_EACH(part, row->parts)
			GMT_PUSH(arena, first->parts, *part);
		first->what = describe_row(arena, first);
	}
	rows->count = kept;
	GMT_SORT(*rows, largest_first);
}

const char *gmt_row_place(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			  const struct gmt_row *row)
{
	const char *text = gmt_blame_text(arena, snapshot, row->place.location);
	return row->other_lines ? gmt_arena_printf(arena, "%s and %zu more line%s", text,
						   row->other_lines, gmt_plural(row->other_lines))
				: text;
}

/* The innermost function of a package, other than the framework, that the user's line called. */
static const char *library_function(const struct gmt_snapshot *snapshot, uint32_t stack)
{
	const struct gmt_location *line = gmt_blame(snapshot, stack).location;
	struct gmt_trace trace;
	gmt_snapshot_trace(snapshot, stack, &trace);
	for (size_t i = 0; i < trace.count && trace.items[i] != line; i++) {
		const struct gmt_location *at = trace.items[i];
		if (!at->module && gmt_contains(at->file, "-packages/") &&
		    !gmt_framework_owns(at->file))
			return at->function;
	}
	return NULL;
}

static int largest_part_first(const void *a, const void *b)
{
	return gmt_order(((const struct gmt_part *)b)->bytes, ((const struct gmt_part *)a)->bytes);
}

/* What is held, against what was asked for and is still in use. */
static const char *pinned_in_use(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				 const struct gmt_row *row)
{
	uint64_t bytes = 0;
	GMT_EACH(part, row->parts)
		bytes += part->site->seen.shown_bytes;
	for (size_t i = 0; row->site->seen.bytes && bytes < row->bytes && gmt_frameworks[i]; i++) {
		const struct gmt_framework *framework = gmt_frameworks[i];
		if (framework->pinned_remark &&
		    gmt_blame_passes_through(snapshot, row->site->stack, framework->pinned_maker))
			return gmt_arena_printf(arena, "%s is in tensors that were found. %s",
						gmt_size(bytes).text, framework->pinned_remark);
	}
	return NULL;
}

const char *gmt_row_parts(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
			  const struct gmt_row *row)
{
	struct gmt_map by_name = { 0 };
	GMT_LIST(struct gmt_part) parts;
	if (row->site->kind == GMT_KIND_PINNED)
		return pinned_in_use(arena, snapshot, row);
	/* Those of a model, and of its training, all come from one call or loop. */
	bool is_uniform = row->role != GMT_ROLE_OTHER && row->role != GMT_ROLE_ACTIVATIONS &&
			  row->role != GMT_ROLE_TEMPORARIES;
	if (is_uniform || !GMT_RESERVE(arena, parts, row->parts.count))
		return NULL;
	GMT_EACH(each, row->parts) {
		const char *name = each->site->tag.module_class;
		name = name ? name : library_function(snapshot, each->site->stack);
		void **slot = name ? gmt_map_slot(arena, &by_name, gmt_hash_text(0, name)) : NULL;
		if (slot && !*slot) {
			parts.items[parts.count] = (struct gmt_part){ each->site, name, 0 };
			*slot = &parts.items[parts.count++];
		}
		if (slot)
			((struct gmt_part *)*slot)->bytes += each->bytes;
	}
	GMT_SORT(parts, largest_part_first);
	const char *text = NULL;
	for (size_t i = 0; i < gmt_min(parts.count, MAX_PARTS); i++) {
		const struct gmt_part *part = &parts.items[i];
		const char *path = i ? NULL : part->site->tag.module_path;
		if (part->bytes >= row->bytes / TRIFLE_SHARE)
			text = gmt_arena_printf(arena, "%s%s%s %s%s%s%s", text ? text : "",
						text ? ", " : "", gmt_size(part->bytes).text,
						part->name, path ? " (" : "", path ? path : "",
						path ? ")" : "");
	}
	return text;
}

/* R's paths have $ and [[. */
#define PATH_STEPS ".[$"

static bool starts_step(const char *path, size_t at)
{
	return strchr(PATH_STEPS, path[at]) && path[at - 1] != '[';
}

/* The part of the largest site's path that the others of some size share, if that is a variable. */
static const char *shared_holder(struct gmt_arena *arena, const struct gmt_row *row)
{
	const char *path = row->site->seen.holder;
	size_t length = path ? strlen(path) : 0;
	/* A module's name alone says nothing. */
	size_t first_step = path ? strcspn(path, PATH_STEPS) : 0;
	size_t variable = first_step + (first_step < length && path[first_step] == '.');
	GMT_EACH(part, row->parts) {
		const char *other = part->site->seen.holder;
		size_t same = 0;
		while (other && same < length && other[same] == path[same])
			same++;
		while (other && same && !(starts_step(path, same) && starts_step(other, same)))
			same--;
		if (same >= variable && part->bytes >= row->bytes / TRIFLE_SHARE / 5)
			length = same;
	}
	return path ? gmt_arena_printf(arena, "%.*s", (int)length, path) : NULL;
}

const char *gmt_row_holder(struct gmt_arena *arena, const struct gmt_row *row)
{
	const struct gmt_site *site = row->site;
	const char *holder = site->seen.holder ? shared_holder(arena, row) : site->held_by;
	/* A site's holder is that of most of it. */
	if (row->role == GMT_ROLE_OTHER &&
	    site->seen.weights_bytes + site->seen.optimizer_bytes > site->seen.bytes / 2)
		return NULL;
	if (row->role == GMT_ROLE_WORKSPACE && site->workspace)
		return gmt_arena_printf(arena, "set by %s", site->workspace->setting);
	uint64_t garbage_bytes = 0;
	GMT_EACH(part, row->parts)
		garbage_bytes += gmt_min(gmt_garbage_bytes(part->site), part->bytes);
	if (garbage_bytes && garbage_bytes >= row->bytes)
		return "garbage";
	if (garbage_bytes)
		return gmt_arena_printf(arena, "%s of it garbage%s%s", gmt_size(garbage_bytes).text,
					holder ? ", the rest held by " : "", holder ? holder : "");
	if (row->role >= GMT_ROLE_ACTIVATIONS && !gmt_site_piles_up(site))
		return NULL;
	if (holder)
		return gmt_arena_printf(arena, "held by %s", holder);
	return site->seen.bytes && row->role == GMT_ROLE_OTHER ? "no holder found" : NULL;
}
