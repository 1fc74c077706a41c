/* Starts the trial, and says what came of it. */
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/common/breakdown.h"
#include "base/units.h"
#include "cli/common/inputs.h"
#include "cli/common/launch.h"
#include "cli/common/progress.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/trial.h"
#include "model/reader.h"

/* The user's settings would have the trial gated, or write over their files. */
static void prepare_trial(void *folder)
{
	struct gmt_arena arena = { 0 };
	struct gmt_error error;
	for (const struct gmt_option *option = gmt_option_table; option->flag; option++)
		if (option->type != GMT_OPTION_CHOICE)
			unsetenv(option->variable);
	setenv("GPUMEMTRACE_DIR", folder, 1);
	setenv("GPUMEMTRACE_QUIET", "1", 1);
	if (!gmt_launch_arrange_preload(&arena, &error))
		fprintf(stderr, "%s\n", error.text);
}

static const char *advise_on_start(const char *failure)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	if (gmt_contains(failure, "STUB_LIBRARY"))
		return " The toolkit's stubs folder is in LD_LIBRARY_PATH.";
	if (gmt_contains(failure, "MISMATCH"))
		return " The driver has been updated since the machine started.";
	return visible ? " See whether CUDA_VISIBLE_DEVICES hides them all."
		       : " See whether nvidia-smi works here.";
}

static void tell_gpus(struct gmt_checkup *checkup, const struct gmt_trial *trial)
{
	for (int i = 0; i < trial->gpu_count && i < GMT_TRIAL_MAX_GPUS; i++) {
		uint64_t free_bytes = trial->gpus[i].free_bytes;
		gmt_checkup_say(checkup, GMT_HEALTH_FINE,
				gmt_arena_printf(checkup->arena, "GPU %d", i), "%s, %s%s",
				trial->gpus[i].name, gmt_size(trial->gpus[i].capacity_bytes).text,
				free_bytes == UINT64_MAX
					? ""
					: gmt_arena_printf(checkup->arena, ", of which %s is free",
							   gmt_size(free_bytes).text));
	}
}

/* Returns whether the trial got as far as having a buffer. */
static bool tell_driver(struct gmt_checkup *checkup, const struct gmt_trial *trial,
			const char *failure)
{
	if (trial->stage == GMT_TRIAL_LOADING) {
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "driver",
			"%s. No CUDA program can run here: a container needs --gpus, and a cluster's login node often has no GPU. Snapshots from elsewhere can still be read.",
			failure);
		return false;
	}
	gmt_checkup_say(checkup, GMT_HEALTH_FINE, "driver", "for CUDA %d.%d",
			trial->cuda_version / 1000, trial->cuda_version % 1000 / 10);
	if (trial->stage == GMT_TRIAL_STARTING) {
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "GPU", "CUDA finds none to use: %s.%s",
				*failure ? failure : "it lists none", advise_on_start(failure));
		return false;
	}
	tell_gpus(checkup, trial);
	if (trial->is_crowded)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "trial",
				"skipped, since no GPU has enough free memory for another process");
	else if (trial->stage != GMT_TRIAL_DONE)
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "trial",
				"cannot make a context and a buffer on GPU %d: %s",
				trial->chosen_gpu, failure);
	return trial->stage == GMT_TRIAL_DONE;
}

static void tell_totals(struct gmt_checkup *checkup, const struct gmt_trial *trial,
			const struct gmt_snapshot *snapshot)
{
	static const char *const fallbacks[] = {
		[GMT_SOURCE_NVML] = "come from NVML, and their split is an estimate",
		[GMT_SOURCE_FREE_MEMORY] =
			"are estimates from free memory, which other processes disturb",
		[GMT_SOURCE_CALLS] = "leave out the context",
	};
	struct gmt_breakdown sum = gmt_breakdown_all(snapshot);
	uint32_t source = snapshot->devices.items[0].source;
	const char *setting = getenv("GPUMEMTRACE_SOURCE");
	bool is_chosen = setting && *setting && strcasecmp(setting, "kernel") != 0;
	if (source != GMT_SOURCE_KERNEL)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "totals",
				"%s, since %s. Leaks of buffers and tensors are still found.",
				fallbacks[source],
				is_chosen ? "GPUMEMTRACE_SOURCE says so"
					  : "the kernel driver cannot be observed, as under WSL 2");
	else if (sum.unexplained_bytes ||
		 (trial->nvml_lists_us && trial->nvml_bytes != sum.total_bytes))
		gmt_checkup_say(
			checkup, GMT_HEALTH_WARNING, "totals",
			"do not add up: the kernel driver gave %llu bytes, NVML says %llu, and %lld are unexplained",
			(unsigned long long)sum.total_bytes, (unsigned long long)trial->nvml_bytes,
			(long long)sum.unexplained_bytes);
	else
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "totals",
				"are exact, from the kernel driver");

	if (!trial->has_nvml)
		gmt_checkup_say(
			checkup, GMT_HEALTH_NOTE, "NVML",
			"cannot be used, so an out-of-memory report cannot list other processes");
	else if (!trial->nvml_lists_us)
		gmt_checkup_say(
			checkup, GMT_HEALTH_NOTE, "NVML",
			"does not list the trial's pid, which is usual in a container, so the totals cannot be compared");
	else
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "NVML",
				"shows %s for the trial, as nvidia-smi would",
				gmt_size(trial->nvml_bytes).text);
}

static void tell_snapshot(struct gmt_checkup *checkup, const struct gmt_trial *trial,
			  const char *folder)
{
	struct gmt_inputs inputs;
	struct gmt_snapshot snapshot;
	struct gmt_error error = { "it wrote no snapshot" };
	if (!gmt_inputs_select(checkup->arena, &folder, 1, (struct gmt_selection){ 0 }, &inputs,
			       &error) ||
	    !inputs.count ||
	    !gmt_snapshot_load(checkup->arena, inputs.items[0].path, &snapshot, &error)) {
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "trial",
				"a small CUDA program was not traced: %s", error.text);
		return;
	}
	struct gmt_breakdown sum = gmt_breakdown_all(&snapshot);
	if (!snapshot.devices.count || sum.live_bytes != GMT_TRIAL_BUFFER_BYTES) {
		gmt_checkup_say(
			checkup, GMT_HEALTH_PROBLEM, "trial", "a buffer of %s was seen as %s",
			gmt_size(GMT_TRIAL_BUFFER_BYTES).text, gmt_size(sum.live_bytes).text);
		return;
	}
	gmt_checkup_say(checkup, GMT_HEALTH_FINE, "trial",
			"traced a buffer of %s on GPU %d%s, beside %s of context overhead",
			gmt_size(sum.live_bytes).text, trial->chosen_gpu,
			snapshot.process.simulated ? " (simulated)" : "",
			gmt_size(sum.context_bytes).text);
	tell_totals(checkup, trial, &snapshot);
	if (snapshot.modules.count)
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "stacks", "are read by %s",
				trial->has_libunwind ? "libunwind" : "libgcc");
	else
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "stacks", "have no native frames");
	GMT_EACH(note, snapshot.notes)
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "trial", "%s", note->text);
}

static void hold_trial(struct gmt_checkup *checkup, const char *library, char *folder)
{
	char *path = (char *)gmt_arena_printf(checkup->arena, "%s/trial", folder);
	char *const arguments[] = { "/proc/self/exe", GMT_TRIAL_FLAG, path, NULL };
	const struct gmt_trial *trial = gmt_trial_map(path, true);
	char output[512];
	if (!trial) {
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "trial", "skipped: %s: %s", path,
				strerror(errno));
		return;
	}
	gmt_progress_show("tracing a small program", "on the GPU");
	int status = gmt_checkup_execute(arguments, prepare_trial, folder, output, sizeof(output));
	const char *failure = trial->failure;
	if (status == -1)
		failure = "it did not answer";
	else if (WIFSIGNALED(status))
		failure = gmt_arena_printf(checkup->arena, "it crashed (%s)",
					   strsignal(WTERMSIG(status)));

	if (trial->is_preloaded)
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "library", "%s", library);
	else if (!checkup->problems)
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "library", "%s does not load: %s",
				library, *output ? output : failure);
	if (trial->stage != GMT_TRIAL_UNSTARTED && tell_driver(checkup, trial, failure) &&
	    trial->is_preloaded)
		tell_snapshot(checkup, trial, folder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

void gmt_checkup_machine(struct gmt_checkup *checkup)
{
	char library[PATH_MAX];
	struct gmt_error error;
	const char *temporary = getenv("TMPDIR");
	char *folder = (char *)gmt_arena_printf(checkup->arena, "%s/gpumemtrace-XXXXXX",
						temporary && *temporary ? temporary : "/tmp");
	if (!gmt_launch_find_library(checkup->arena, library, &error)) {
		gmt_checkup_say(checkup, GMT_HEALTH_PROBLEM, "library", "%s", error.text);
	} else if (!mkdtemp(folder)) {
		gmt_checkup_say(checkup, GMT_HEALTH_WARNING, "trial",
				"skipped, since no temporary folder can be made in %.*s: %s",
				(int)(gmt_basename(folder) - folder - 1), folder, strerror(errno));
	} else {
		hold_trial(checkup, library, folder);
		nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	}
}
