#include "tracer/core/settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "render/text/style.h"

static const char *const passed_on[] = { "LD_LIBRARY_PATH",  "GITHUB_ACTIONS",
					 "GITHUB_WORKSPACE", "TERM",
					 "COLUMNS",	     "NO_COLOR",
					 "FORCE_COLOR",	     "CLICOLOR_FORCE" };

static struct gmt_settings settings;
static GMT_ARENA_ROOM(room, 32768);
static struct gmt_arena arena = GMT_ARENA_IN(room);
static const char *environment[32];

static void pass_on(size_t *count, const char *variable, const char *value)
{
	if (value && *value && *count + 1 < GMT_LENGTH(environment))
		environment[(*count)++] = gmt_arena_printf(&arena, "%s=%s", variable, value);
}

static void load(void)
{
	struct gmt_error error;
	gmt_options_init(&settings.options);
	if (!gmt_options_read_environment(&settings.options, &error))
		settings.problem = gmt_arena_copy(&arena, error.text);
	gmt_style_init();
	settings.directory = gmt_file_absolute(&arena, "");
	settings.search_path = gmt_arena_copy(&arena, getenv("PATH"));

	size_t count = 0;
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++) {
		const char *value = getenv(option->variable);
		if (option->type == GMT_OPTION_PATH || option->type == GMT_OPTION_TEXT ||
		    option->type == GMT_OPTION_LIST) {
			const char **text = gmt_options_text(&settings.options, option);
			value = *text && option->type == GMT_OPTION_PATH
					? gmt_file_absolute(&arena, *text)
					: gmt_arena_copy(&arena, *text);
			*text = value;
		}
		if (option->of_gate)
			pass_on(&count, option->variable, value);
	}
	for (size_t i = 0; i < GMT_LENGTH(passed_on); i++)
		pass_on(&count, passed_on[i], getenv(passed_on[i]));
	settings.command_environment = environment;
}

const struct gmt_settings *gmt_settings(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return &settings;
}
