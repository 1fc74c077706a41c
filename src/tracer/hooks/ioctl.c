/* Watches what libcuda asks of the kernel driver. Nothing is issued or altered. */
#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "tracer/core/heap.h"
#include "tracer/core/notes.h"
#include "tracer/core/probe.h"
#include "tracer/core/settings.h"
#include "tracer/hooks/attribution.h"
#include "tracer/hooks/requests.h"
#include "tracer/ledger/journal.h"
#include "tracer/ledger/objects.h"
#include "tracer/lifecycle/startup.h"
#include "tracer/loader/dlsym.h"
#include "tracer/loader/elf.h"

static void *_Atomic next_ioctl;
static _Atomic bool has_seen_memory;
static _Atomic bool has_given_up;

/* Half a total is worse than an estimate, so a driver that we misread from the start is left to
 * the fallbacks. */
static void meet_unknown_layout(void)
{
	gmt_note("the kernel driver's requests have a layout that this version does not know");
	gmt_ledger_lock();
	if (has_seen_memory)
		gmt_heap_drop();
	else
		has_given_up = true;
	gmt_unlock();
}

/* The runtime and the driver tear their contexts down while a native program exits. The report
 * is about the moment before that, plus the frees that the program's own destructors make. */
static bool is_teardown(void)
{
	if (!gmt_stage.is_exiting)
		return false;
	const struct gmt_active_call *call = gmt_call_around(__builtin_frame_address(0));
	return !(call && call->purpose == GMT_PURPOSE_FREE);
}

static void record(const struct gmt_request *request)
{
	uint64_t id = gmt_object_id(request->client, request->handle);
	gmt_ledger_lock();
	if (request->kind == GMT_REQUEST_UUID)
		gmt_objects_identify(id, gmt_gpu_by_uuid(request->uuid));
	else if (request->kind != GMT_REQUEST_FREE)
		gmt_objects_add(id, gmt_object_id(request->client, request->parent),
				request->bytes);
	else if (!is_teardown())
		gmt_objects_free(id);
	gmt_unlock();

	if (request->kind == GMT_REQUEST_VIDEO_MEMORY) {
		has_seen_memory = true;
		gmt_attribution_add(id, request->bytes);
	}
}

/* cuInit is the first that we hear of a program whose CUDA calls bypass the hooks. */
static void start_if_driver(uintptr_t caller)
{
	if (gmt_tracer_is_started())
		return;
	gmt_elf_init();
	const struct gmt_module_record *module = gmt_modules_find(caller);
	if (module && module->kind == GMT_MODULE_DRIVER)
		gmt_tracer_start();
}

__attribute__((noinline)) static void observe(unsigned long number, const void *argument,
					      uintptr_t caller)
{
	int saved_errno = errno;
	struct gmt_request request = gmt_request_parse(number, argument, gmt_probe_readable);
	if (request.kind == GMT_REQUEST_UNKNOWN_LAYOUT)
		meet_unknown_layout();
	else if (request.kind != GMT_REQUEST_IGNORED)
		record(&request);
	if (request.kind == GMT_REQUEST_CLIENT && !gmt_thread.is_ours)
		start_if_driver(caller);
	errno = saved_errno;
}

/* The first call may come from a signal handler, where dlsym is not safe. */
__attribute__((constructor)) static void resolve_early(void)
{
	gmt_dl_next(&next_ioctl, "ioctl");
}

GMT_EXPORT int ioctl(int fd, unsigned long request, ...)
{
	int (*real)(int, unsigned long, ...) = gmt_dl_next(&next_ioctl, "ioctl");
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);

	int result = real(fd, request, argument);
	if (result == 0 && gmt_request_is_of_interest(request) && !has_given_up &&
	    !gmt_thread.in_lock && gmt_settings()->options.source == GMT_SOURCE_KERNEL)
		observe(request, argument, (uintptr_t)__builtin_return_address(0));
	return result;
}
