/* Runs the gpumemtrace command, which can read debug information, for the traced process. */
#pragma once

#include "base/util.h"

/* Beside the library, or on the PATH. NULL if there is none. Takes the lock. */
const char *gmt_command_find(void);

/* Runs it with these arguments after its name, and its output on our stderr. Returns its exit
 * status, or -1 if it could not be run, crashed or took too long. The program sees no child and
 * gets no SIGCHLD. */
int gmt_command_execute(const char *const *arguments, bool show_errors);
