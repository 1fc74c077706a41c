#include "analysis/findings/finding.h"

#include <inttypes.h>

struct gmt_finding *gmt_findings_add(struct gmt_arena *arena, const struct gmt_snapshot *snapshot,
				     struct gmt_verdict *verdict,
				     const struct gmt_finding_kind *kind, uint32_t stack,
				     uint64_t bytes)
{
	struct gmt_finding *finding;
	if (kind->severity == GMT_SEVERITY_NONE)
		finding = GMT_APPEND(arena, verdict->caches);
	else if (kind->severity == GMT_SEVERITY_DOUBT)
		finding = GMT_APPEND(arena, verdict->doubts);
	else
		finding = GMT_APPEND(arena, verdict->findings);
	if (finding)
		*finding = (struct gmt_finding){
			.kind = kind,
			.fails = kind->severity == GMT_SEVERITY_FAILING &&
				 bytes >= kind->small_bytes,
			.bytes = bytes,
			.device = GMT_NONE,
			.stack = stack,
			.place = gmt_blame(snapshot, stack),
			.site = GMT_NONE,
			.bytes_per_second = -1,
			.seconds_to_full = -1,
		};
	return finding;
}

const char *gmt_finding_times(struct gmt_arena *arena, uint64_t count)
{
	return count > 1 ? gmt_arena_printf(arena, " (%" PRIu64 " times)", count) : "";
}
