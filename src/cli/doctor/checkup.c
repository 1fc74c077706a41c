#include "cli/doctor/checkup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/common/progress.h"
#include "render/text/wrap.h"

/* Starting the driver takes many seconds on a machine with eight GPUs. */
enum { PATIENCE_MS = 90000, ROUND_MS = 20, TEXT_COLUMN = 20, COULD_NOT_RUN = 127 };

void gmt_checkup_say(struct gmt_checkup *checkup, enum gmt_health health, const char *topic,
		     const char *format, ...)
{
	static const struct {
		const char *word;
		enum gmt_style style;
	} looks[] = {
		[GMT_HEALTH_FINE] = { "ok", GMT_STYLE_GOOD },
		[GMT_HEALTH_NOTE] = { "note", GMT_STYLE_STRONG },
		[GMT_HEALTH_WARNING] = { "warning", GMT_STYLE_DOUBT },
		[GMT_HEALTH_PROBLEM] = { "PROBLEM", GMT_STYLE_BAD },
	};
	char text[4096];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	checkup->warnings += health == GMT_HEALTH_WARNING;
	checkup->problems += health == GMT_HEALTH_PROBLEM;
	if (checkup->is_aside && health < GMT_HEALTH_WARNING)
		return;
	gmt_progress_clear();
	gmt_text_wrap(&checkup->out, looks[health].style,
		      gmt_arena_printf(checkup->arena, "%-8s %-10s ", looks[health].word, topic),
		      TEXT_COLUMN, text);
	gmt_out_flush(&checkup->out);
}

static void gather(int fd, char *output, size_t room)
{
	char piece[1024];
	for (ssize_t got; (got = read(fd, piece, sizeof(piece))) > 0;) {
		size_t used = strlen(output);
		snprintf(output + used, room - used, "%.*s", (int)got, piece);
	}
}

/* A child that is stuck in the driver may outlast even SIGKILL, so it is not waited for. */
int gmt_checkup_execute(char *const *arguments, void (*prepare)(void *data), void *data,
			char *output, size_t room)
{
	int ends[2];
	int status = W_EXITCODE(COULD_NOT_RUN, 0);
	output[0] = '\0';
	signal(SIGCHLD, SIG_DFL);
	if (pipe2(ends, O_CLOEXEC) != 0)
		return status;
	pid_t child = fork();
	if (child == 0) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		if (prepare)
			prepare(data);
		execv(arguments[0], arguments);
		fprintf(stderr, "%s\n", strerror(errno));
		_exit(COULD_NOT_RUN);
	}
	close(ends[1]);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	for (uint64_t deadline_ms = gmt_clock_ms() + PATIENCE_MS;
	     child > 0 && waitpid(child, &status, WNOHANG) == 0;) {
		gather(ends[0], output, room);
		if (gmt_clock_ms() > deadline_ms) {
			kill(child, SIGKILL);
			status = -1;
			break;
		}
		gmt_clock_sleep_ms(ROUND_MS);
	}
	gather(ends[0], output, room);
	close(ends[0]);
	output[strcspn(output, "\n")] = '\0';
	return status;
}
