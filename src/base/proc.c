#include "base/proc.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"

struct gmt_proc_stat gmt_proc_stat(long pid)
{
	char path[32] = "/proc/self/stat";
	char text[1280];
	if (pid != GMT_PROC_SELF)
		snprintf(path, sizeof(path), "/proc/%ld/stat", pid);
	/* The second field is a name in brackets, which may hold anything. */
	char *at = gmt_file_read_start(path, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;
	if (!at || strlen(at) < 4)
		return (struct gmt_proc_stat){ .pid = pid };

	char state = at[2];
	uint64_t fields[48] = { 0 }; /* numbered as in proc(5) */
	at += 4;
	for (size_t i = 4; i < GMT_LENGTH(fields); i++)
		fields[i] = strtoull(at, &at, 10);
	return (struct gmt_proc_stat){
		.pid = strtol(text, NULL, 10),
		.state = state,
		.parent = (long)fields[4],
		.group = (long)fields[5],
		.session = (long)fields[6],
		.start_ticks = (long)fields[22],
		.ignored_signals = fields[33],
		.heap_start = fields[47],
	};
}
