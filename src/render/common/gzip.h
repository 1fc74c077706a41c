/* Output that is gathered in memory and then compressed. */
#pragma once

#include "base/out.h"

enum gmt_gzip_spelling { GMT_GZIP_BYTES, GMT_GZIP_BASE64 };

/* Makes `spool` ready to be written to. */
void gmt_gzip_open(struct gmt_out *spool);

/* Closes the spool and writes what it holds to `out`, which takes on any error too. */
void gmt_gzip_close(struct gmt_out *spool, struct gmt_out *out, enum gmt_gzip_spelling spelling);
