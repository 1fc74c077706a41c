/* What the shells' scripts ask for each press of Tab, so that they hold no list that could go
 * stale. */
#pragma once

#define GMT_COMPLETE_FLAG "--complete"

/* Takes the words after the command's name, up to the one being typed. The first line printed is
 * "files", "command N" if a command begins at the Nth of them, or "words", which then follow, each
 * with a tab and its description. In "--flag=value", it is the value that is completed. */
int gmt_complete(int count, char **words);
