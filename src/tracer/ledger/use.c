#include "tracer/ledger/use.h"

bool gmt_use_is_known(const struct gmt_block *block)
{
	return block->is_watched;
}
