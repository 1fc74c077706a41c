#pragma once

#include <stdbool.h>

/* Whether the librmm.so that is loaded is of a release whose pools' functions are known. */
bool gmt_rmm_is_known(void);
