/* Interned tags. A call site has the tag that its stack gives it. Each of its sites starts with
 * that, and the hook that fills the site may add to it. The ledger and the snapshot pass it on
 * without looking inside. */
#pragma once

#include "model/snapshot.h"

/* Needs the lock. Its text must be interned or constant. If there is no room, the empty tag. */
const struct gmt_tag *gmt_tag_intern(const struct gmt_tag *tag);

extern const struct gmt_tag gmt_empty_tag;
