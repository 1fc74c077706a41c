/* What in a line of shell would keep LD_PRELOAD from the program that it starts. This goes by
 * words, and so can only warn. */
#pragma once

#include "cli/doctor/checkup.h"

void gmt_shell_check_line(struct gmt_checkup *checkup, const char *place, const char *line);
void gmt_shell_check_script(struct gmt_checkup *checkup, const char *path, const char *text);
