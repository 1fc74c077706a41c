/* Too little evidence either way. The searches for the other kinds come across it. */
#include "analysis/findings/finding.h"

const struct gmt_finding_kind gmt_finding_inconclusive = {
	.name = "inconclusive",
	.tag = "inconclusive",
	.severity = GMT_SEVERITY_DOUBT,
};
