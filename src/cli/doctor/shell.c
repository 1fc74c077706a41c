#include "cli/doctor/shell.h"

#define GAPS " \t\r\n;|&()`\"'"
#define INSIDE "Put gpumemtrace run after it, not before."

/* A command, and a word that must be among its options, or its first operand. */
static const struct barrier {
	const char *command;
	const char *word;
	const char *effect;
} barriers[] = {
	{ "env", "-i", "clears the environment" },
	{ "env", "-", "clears the environment" },
	{ "env", "--ignore-environment", "clears the environment" },
	{ "env", "LD_PRELOAD", "removes LD_PRELOAD" },
	{ "env", "--unset=LD_PRELOAD", "removes LD_PRELOAD" },
	{ "exec", "-c", "clears the environment" },
	{ "unset", "LD_PRELOAD", "removes LD_PRELOAD" },
	{ "sudo", NULL, "removes LD_PRELOAD" },
	{ "ssh", NULL, "starts its command with another environment" },
	{ "docker", "run", "starts its command in a container" },
	{ "docker", "exec", "starts its command in a container" },
	{ "podman", "run", "starts its command in a container" },
	{ "podman", "exec", "starts its command in a container" },
	{ "apptainer", "--cleanenv", "clears the environment" },
	{ "singularity", "--cleanenv", "clears the environment" },
	{ "srun", "--export=NONE", "clears the environment" },
	{ "sbatch", NULL, "only queues the job, which runs later" },
	{ "systemd-run", NULL, "starts its command with another environment" },
	{ "bazel", "test", "gives its tests another environment" },
	{ "tox", NULL, "passes on only the variables that it is told to" },
};

static const char *skip_gaps(const char *at)
{
	return at + strspn(at, GAPS);
}

static bool is_word(const char *at, const char *word)
{
	return gmt_starts_with(at, word) && strcspn(at, GAPS) == strlen(word);
}

static bool is_followed_by(const char *at, const char *word)
{
	for (at = skip_gaps(at); *at; at = skip_gaps(at + strcspn(at, GAPS))) {
		if (is_word(at, word))
			return true;
		if (*at != '-')
			break;
	}
	return false;
}

static const struct barrier *barrier_at(const char *at, size_t length)
{
	const char *slash = memrchr(at, '/', length);
	for (const struct barrier *barrier = barriers; barrier < barriers + GMT_LENGTH(barriers);
	     barrier++)
		if (is_word(slash && *at == '/' ? slash + 1 : at, barrier->command) &&
		    (!barrier->word || is_followed_by(at + length, barrier->word)))
			return barrier;
	return NULL;
}

static bool replaces_preload(const char *at)
{
	const char *value = at + strlen("LD_PRELOAD=");
	return gmt_starts_with(at, "LD_PRELOAD=") && !strstr(value, "$LD_PRELOAD") &&
	       !strstr(value, "${LD_PRELOAD");
}

void gmt_shell_check_line(struct gmt_checkup *checkup, const char *place, const char *line)
{
	for (const char *at = skip_gaps(line); *at && *at != '#';
	     at = skip_gaps(at + strcspn(at, GAPS))) {
		const struct barrier *barrier = barrier_at(at, strcspn(at, GAPS));
		/* Then it has been seen to already. */
		if (strstr(at, "gpumemtrace run") || strstr(at, "gpumemtrace --library") ||
		    strstr(at, "libgpumemtrace"))
			continue;
		if (barrier)
			gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "launcher",
					"%s has %s%s%s, which %s. " INSIDE, place, barrier->command,
					barrier->word ? " " : "",
					barrier->word ? barrier->word : "", barrier->effect);
		else if (replaces_preload(at))
			gmt_checkup_say(
				checkup, GMT_HEALTH_WARNING, "launcher",
				"%s sets LD_PRELOAD without keeping what it held. Add :$LD_PRELOAD to the value.",
				place);
	}
}

void gmt_shell_check_script(struct gmt_checkup *checkup, const char *path, const char *text)
{
	text += strncmp(text, "#!", 2) == 0 ? 2 : 0;
	for (size_t number = 1; *text; number++) {
		int length = (int)strcspn(text, "\n");
		gmt_shell_check_line(checkup,
				     gmt_arena_printf(checkup->arena, "%s:%zu", path, number),
				     gmt_arena_printf(checkup->arena, "%.*s", length, text));
		text += length + (text[length] != '\0');
	}
}
