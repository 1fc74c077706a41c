/* What live memory is for. A site's stack says what the program was doing, its lifetimes say what
 * became of its blocks, and the census, where there has been one, overrules both. */
#pragma once

#include "analysis/frameworks/framework.h"

struct gmt_roles {
	uint64_t bytes[GMT_ROLE_COUNT];
};

/* Sets each site's role and workspace. The frames must be located. */
void gmt_roles_assign(const struct gmt_snapshot *snapshot);

/* Each of these adds up to the bytes in question. A site that is not live has none. */
struct gmt_roles gmt_roles_now(const struct gmt_snapshot *snapshot, const struct gmt_site *site);
struct gmt_roles gmt_roles_at_peak(const struct gmt_site *site);
struct gmt_roles gmt_roles_at_failure(const struct gmt_snapshot *snapshot,
				      const struct gmt_failure *failure,
				      const struct gmt_share *share);

/* `device` may be GMT_NONE, for all. */
struct gmt_roles gmt_roles_of_device(const struct gmt_snapshot *snapshot, uint32_t device,
				     bool at_peak);
struct gmt_roles gmt_roles_of_failure(const struct gmt_snapshot *snapshot,
				      const struct gmt_failure *failure);

enum gmt_role gmt_role_of_tensor(const struct gmt_snapshot *snapshot,
				 const struct gmt_tensor *tensor);

/* A site's blocks are shared out among its roles as its bytes are. */
static inline uint64_t gmt_roles_count(uint64_t role_bytes, uint64_t bytes, uint64_t count)
{
	if (role_bytes >= bytes)
		return count;
	double share = (double)role_bytes / (double)bytes;
	return role_bytes ? gmt_max(1, (uint64_t)(share * (double)count + 0.5)) : 0;
}

/* The one with the most bytes. */
enum gmt_role gmt_roles_largest(const struct gmt_roles *roles);

/* The roles in the order in which reports list them. */
extern const enum gmt_role gmt_role_order[GMT_ROLE_COUNT];

/* "optimizer state" */
const char *gmt_role_words(enum gmt_role role);

/* What the program was doing at this stack. */
enum gmt_phase gmt_phase_at(const struct gmt_snapshot *snapshot, uint32_t stack);

/* The workspace that this stack asks for, or NULL. */
const struct gmt_workspace *gmt_workspace_at(const struct gmt_snapshot *snapshot, uint32_t stack);

/* Whether the site's blocks stay while it goes on to make more, pass after pass. */
bool gmt_site_piles_up(const struct gmt_site *site);
