#include "cli/doctor/doctor.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/common/commands.h"
#include "cli/common/running.h"
#include "cli/doctor/checkup.h"
#include "render/text/wrap.h"

void gmt_doctor_suggest_for_command(struct gmt_arena *arena, char *const *arguments)
{
	enum { MAX_QUOTED_BYTES = 120 };
	struct gmt_checkup checkup = { .arena = arena, .is_aside = true };
	const char *line = "";
	gmt_out_init(&checkup.out, STDERR_FILENO);
	gmt_checkup_preload(&checkup, getenv("LD_PRELOAD"), ".");
	gmt_checkup_command(&checkup, arguments);
	for (size_t i = 0; arguments[i] && strlen(line) <= MAX_QUOTED_BYTES; i++)
		line = gmt_arena_printf(arena, "%s %s", line,
					gmt_text_shell_word(arena, arguments[i]));
	if (!checkup.problems)
		gmt_log("if it should have used the GPU, see: gpumemtrace doctor --%s",
			strlen(line) <= MAX_QUOTED_BYTES ? line : " COMMAND");
}

void gmt_doctor_suggest_for_path(struct gmt_arena *arena, const char *path)
{
	const char *setting = getenv("GPUMEMTRACE_DIR");
	if (!path)
		path = setting && *setting ? setting : "gpumemtrace-out";
	/* With its slash, a folder that is not there is not taken for a program. */
	gmt_log("to learn why nothing was traced, see: gpumemtrace doctor %s",
		gmt_text_shell_word(arena, gmt_arena_printf(arena, "%s%s", path,
							    gmt_ends_with(path, "/") ? "" : "/")));
}

static bool names_snapshots(const char *operand)
{
	struct stat status;
	return gmt_ends_with(operand, "/") || gmt_ends_with(operand, ".json") ||
	       strcmp(operand, "gpumemtrace-out") == 0 ||
	       gmt_same_text(operand, getenv("GPUMEMTRACE_DIR")) ||
	       (stat(operand, &status) == 0 && S_ISDIR(status.st_mode));
}

static void check_setup(struct gmt_checkup *checkup)
{
	gmt_checkup_preload(checkup, getenv("LD_PRELOAD"), ".");
	gmt_checkup_machine(checkup);
	gmt_checkup_environment(checkup);
}

static bool examine(struct gmt_checkup *checkup, const struct gmt_invocation *invocation,
		    struct gmt_error *error)
{
	const char *operand = invocation->operands[0];
	const char *program =
		gmt_checkup_find_program(checkup->arena, operand ? operand : "python3");
	bool is_alone = invocation->operand_count == 1;
	long pid;
	if (!operand) {
		check_setup(checkup);
		if (program)
			gmt_checkup_python(checkup, program);
	} else if (is_alone && *operand && !operand[strspn(operand, "0123456789")]) {
		if (!gmt_running_parse_pid(operand, &pid, error) ||
		    !gmt_running_is_ours(pid, error))
			return false;
		gmt_checkup_process(checkup, pid);
	} else if (program) {
		check_setup(checkup);
		gmt_checkup_command(checkup, invocation->operands);
	} else if (is_alone && names_snapshots(operand)) {
		gmt_checkup_snapshots(checkup, operand);
	} else if (access(operand, F_OK) == 0) {
		return gmt_fail(
			error,
			"%s is not executable; give the whole command, as in gpumemtrace doctor -- python train.py",
			operand);
	} else {
		return gmt_fail(error, "%s: no such program, folder or snapshot", operand);
	}
	return true;
}

static int doctor(struct gmt_invocation *invocation)
{
	struct gmt_checkup checkup = { .arena = &invocation->arena };
	struct gmt_error error;
	gmt_out_init(&checkup.out, STDOUT_FILENO);
	if (!examine(&checkup, invocation, &error))
		return gmt_refuse(&error);

	gmt_out_raw(&checkup.out, "\n");
	if (checkup.problems)
		gmt_out_line(&checkup.out, "%zu problem%s in the way.", checkup.problems,
			     checkup.problems == 1 ? " is" : "s are");
	else if (checkup.warnings)
		gmt_out_line(&checkup.out, "No certain problem, but see the warning%s.",
			     gmt_plural(checkup.warnings));
	else
		gmt_out_line(&checkup.out, "Nothing is in the way.");
	int cause = gmt_out_flush(&checkup.out);
	if (cause && !gmt_fail(&error, "cannot write the report: %s", strerror(cause)))
		return gmt_refuse(&error);
	return checkup.problems ? GMT_STATUS_INCOMPLETE : GMT_STATUS_FINE;
}

const struct gmt_command gmt_command_doctor = {
	.name = "doctor",
	.operands = "[PID | PATH | -- COMMAND...]",
	.summary = "Check this machine, or find why nothing was traced",
	.takes = GMT_TAKES_COMMAND,
	.most_operands = SIZE_MAX,
	.run = doctor,
};
