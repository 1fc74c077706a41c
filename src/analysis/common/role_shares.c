/* A site's bytes at one moment, split by role. Most sites have one, but a backward pass makes
 * gradients and temporaries from the same stack, and a compiled step makes everything. */
#include "analysis/common/roles.h"

/* `rest` is for what the census did not claim, and `passing` of that for temporaries. */
static struct gmt_roles split(const struct gmt_site *site, uint64_t bytes, enum gmt_role rest,
			      uint64_t passing_bytes)
{
	struct gmt_roles roles = { 0 };
	const struct gmt_seen *seen = &site->seen;
	const uint64_t claimed[] = {
		[GMT_ROLE_WEIGHTS] = seen->weights_bytes,
		[GMT_ROLE_GRADIENTS] = seen->gradients_bytes,
		[GMT_ROLE_OPTIMIZER] = seen->optimizer_bytes,
		[GMT_ROLE_KV_CACHE] = site->role == GMT_ROLE_ACTIVATIONS ? 0 : seen->kv_cache_bytes,
	};
	if (gmt_kind_category(site->kind) != GMT_CATEGORY_LIVE)
		return roles;
	roles.bytes[GMT_ROLE_TEMPORARIES] = gmt_min(passing_bytes, bytes);
	uint64_t whole = bytes = gmt_excess(bytes, passing_bytes);
	for (size_t role = 0; seen->bytes && role < GMT_LENGTH(claimed); role++) {
		unsigned __int128 part = (unsigned __int128)whole * claimed[role] / seen->bytes;
		roles.bytes[role] = part < bytes ? (uint64_t)part : bytes;
		bytes -= roles.bytes[role];
	}
	roles.bytes[rest] += bytes;
	return roles;
}

/* While a backward pass runs, gradients are what the earlier ones have left behind. In the first,
 * they are what a site goes on making and never frees. */
static uint64_t passing_in_backward(const struct gmt_site *site, uint64_t bytes, uint64_t count)
{
	if (site->role != GMT_ROLE_GRADIENTS)
		return 0;
	if (!site->backward_kept_bytes && !site->backward_freed_bytes && count > 1)
		return 0;
	return gmt_excess(bytes, gmt_max(site->backward_kept_bytes, site->seen.gradients_bytes));
}

/* What is left when a program ends was no temporary. */
static enum gmt_role role_now(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	bool is_left = site->role == GMT_ROLE_TEMPORARIES && snapshot->trigger == GMT_TRIGGER_EXIT;
	return is_left ? GMT_ROLE_OTHER : site->role;
}

struct gmt_roles gmt_roles_now(const struct gmt_snapshot *snapshot, const struct gmt_site *site)
{
	return split(site, site->bytes, role_now(snapshot, site),
		     snapshot->in_backward ? passing_in_backward(site, site->bytes, site->count)
					   : 0);
}

struct gmt_roles gmt_roles_at_peak(const struct gmt_site *site)
{
	return split(site, site->peak_bytes, site->role,
		     site->role == GMT_ROLE_GRADIENTS ? site->peak_passing_bytes : 0);
}

struct gmt_roles gmt_roles_at_failure(const struct gmt_snapshot *snapshot,
				      const struct gmt_failure *failure,
				      const struct gmt_share *share)
{
	const struct gmt_site *site = &snapshot->sites.items[share->site];
	return split(site, share->bytes, site->role,
		     failure->in_backward ? passing_in_backward(site, share->bytes, share->count)
					  : 0);
}

static void add(struct gmt_roles *sum, struct gmt_roles roles)
{
	for (size_t role = 0; role < GMT_ROLE_COUNT; role++)
		sum->bytes[role] += roles.bytes[role];
}

/* Whatever the sites leave out is not known. */
static struct gmt_roles make_up(struct gmt_roles sum, uint64_t whole_bytes)
{
	for (size_t role = 0; role < GMT_ROLE_COUNT; role++)
		whole_bytes = gmt_excess(whole_bytes, sum.bytes[role]);
	sum.bytes[GMT_ROLE_OTHER] += whole_bytes;
	return sum;
}

struct gmt_roles gmt_roles_of_device(const struct gmt_snapshot *snapshot, uint32_t device,
				     bool at_peak)
{
	struct gmt_roles sum = { 0 };
	GMT_EACH(site, snapshot->sites) {
		if (device == GMT_NONE || site->device == device)
			add(&sum,
			    at_peak ? gmt_roles_at_peak(site) : gmt_roles_now(snapshot, site));
	}
	return at_peak && device != GMT_NONE
		       ? make_up(sum, snapshot->devices.items[device].peak_live_bytes)
		       : sum;
}

struct gmt_roles gmt_roles_of_failure(const struct gmt_snapshot *snapshot,
				      const struct gmt_failure *failure)
{
	struct gmt_roles sum = { 0 };
	GMT_EACH(share, failure->sites)
		add(&sum, gmt_roles_at_failure(snapshot, failure, share));
	return make_up(sum, failure->live_bytes);
}

enum gmt_role gmt_role_of_tensor(const struct gmt_snapshot *snapshot,
				 const struct gmt_tensor *tensor)
{
	return tensor->role ? tensor->role
			    : role_now(snapshot, &snapshot->sites.items[tensor->site]);
}

enum gmt_role gmt_roles_largest(const struct gmt_roles *roles)
{
	enum gmt_role largest = GMT_ROLE_OTHER;
	for (enum gmt_role role = 0; role < GMT_ROLE_COUNT; role++)
		largest = roles->bytes[role] > roles->bytes[largest] ? role : largest;
	return largest;
}
