/* Answers `gpumemtrace top`: see base/view.h. For the service thread. */
#pragma once

#include "base/mailbox.h"

/* Serves the viewer that is waiting, if any, in at most a hundredth of that thread's time however
 * many ask. Returns the milliseconds until it is to be called again, or UINT64_MAX. */
uint64_t gmt_viewer_serve(struct gmt_mailbox *mailbox, uint64_t (*count_changes)(void));
