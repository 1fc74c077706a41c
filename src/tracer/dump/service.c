#include "tracer/dump/service.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/clock.h"
#include "tracer/core/fork.h"
#include "tracer/core/notes.h"
#include "tracer/core/settings.h"
#include "tracer/core/spawn.h"
#include "tracer/cuda/driver.h"
#include "tracer/dump/publish.h"
#include "tracer/dump/schedule.h"
#include "tracer/dump/viewer.h"
#include "tracer/ledger/incidents.h"
#include "tracer/ledger/journal.h"

enum { IDLE_WAIT_MS = 3600000 };

static struct gmt_mailbox private_mailbox;

static struct service {
	struct gmt_mailbox *mailbox;
	_Atomic bool has_thread;
	_Atomic uint32_t asked[GMT_TRIGGER_COUNT];
	_Atomic uint32_t answered[GMT_TRIGGER_COUNT];
	_Atomic uint32_t ending;
	_Atomic bool search_python;

	uint64_t start_ms;
	uint64_t next_checkpoint_ms;
	uint64_t changes_saved;
} service;

static uint64_t count_changes(void)
{
	gmt_ledger_lock();
	uint64_t changes = 1 + gmt_sites_changes() + gmt_incidents()->changes;
	gmt_unlock();
	return changes;
}

/* What could not be saved is tried again at the next checkpoint. */
static void publish(struct gmt_dump_request *request)
{
	uint64_t changes = count_changes();
	gmt_publish(request);
	if (!request->error)
		service.changes_saved = changes;
}

static void serve(enum gmt_trigger trigger, _Atomic uint32_t *asked, _Atomic uint32_t *answered)
{
	uint32_t ticket = *asked;
	if (ticket == *answered)
		return;
	struct gmt_dump_request request = {
		.trigger = trigger,
		.search_python = trigger == GMT_TRIGGER_SIGNAL || trigger == GMT_TRIGGER_REQUEST,
		.error = EALREADY,
	};
	if (trigger == GMT_TRIGGER_EXIT) {
		request.ending = service.ending;
		request.search_python = service.search_python;
	}
	/* Whatever followed the exit snapshot would hide it, being newer. */
	if (!service.answered[GMT_TRIGGER_EXIT])
		publish(&request);
	else if (trigger == GMT_TRIGGER_EXIT)
		gmt_publish_amend();
	if (trigger == GMT_TRIGGER_REQUEST) {
		service.mailbox->error = request.error;
		snprintf(service.mailbox->path, sizeof(service.mailbox->path), "%s", request.path);
	}
	*answered = ticket;
	gmt_futex_wake(answered);
}

static void serve_all(void)
{
	serve(GMT_TRIGGER_REQUEST, &service.mailbox->asked, &service.mailbox->answered);
	static const enum gmt_trigger order[] = { GMT_TRIGGER_CHECKPOINT, GMT_TRIGGER_OUT_OF_MEMORY,
						  GMT_TRIGGER_SIGNAL, GMT_TRIGGER_EXIT };
	for (size_t i = 0; i < GMT_LENGTH(order); i++)
		serve(order[i], &service.asked[order[i]], &service.answered[order[i]]);
}

/* Returns how long to sleep. */
static uint64_t keep_checkpoint(void)
{
	uint64_t longest_ms = (uint64_t)gmt_settings()->options.checkpoint_s * 1000;
	uint64_t began_ms = gmt_clock_ms();
	if (!longest_ms || service.ending)
		return IDLE_WAIT_MS;
	if (began_ms < service.next_checkpoint_ms)
		return service.next_checkpoint_ms - began_ms + 1;

	if (count_changes() != service.changes_saved)
		publish(&(struct gmt_dump_request){ .trigger = GMT_TRIGGER_CHECKPOINT });
	uint64_t cost_ms = gmt_clock_ms() - began_ms;
	uint64_t gap_ms = gmt_schedule_gap_ms(began_ms - service.start_ms, cost_ms, longest_ms);
	service.next_checkpoint_ms = began_ms + gap_ms;
	return gap_ms - cost_ms;
}

static void run(struct gmt_task *task)
{
	(void)task;
	/* The hooks have done these already, unless the program's calls bypass them. */
	gmt_driver_init();
	gmt_driver_describe_gpus();
	for (;;) {
		uint32_t bell = service.mailbox->bell;
		gmt_journal_enter();
		serve_all();
		uint64_t wait_ms = service.ending
					   ? UINT64_MAX
					   : gmt_viewer_serve(service.mailbox, count_changes);
		gmt_futex_wait(&service.mailbox->bell, bell, gmt_min(wait_ms, keep_checkpoint()));
	}
}

static struct gmt_task run_task = { run };

static struct gmt_mailbox *open_mailbox(void)
{
	int id = shmget(IPC_PRIVATE, sizeof(struct gmt_mailbox), IPC_CREAT | 0600);
	struct gmt_mailbox *mailbox = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
	if (id >= 0)
		shmctl(id, IPC_RMID, NULL);
	if (mailbox == MAP_FAILED)
		return &private_mailbox;
	madvise(mailbox, sizeof(*mailbox), MADV_DONTFORK);
	mailbox->magic = GMT_MAILBOX_MAGIC;
	return mailbox;
}

void gmt_service_open(void)
{
	service.mailbox = open_mailbox();
	service.start_ms = gmt_clock_ms();
	service.has_thread = true;
}

void gmt_service_start(void)
{
	service.has_thread = gmt_spawn(&run_task);
	if (!service.has_thread)
		gmt_note("no thread could be started, so the only snapshot is the one at exit");
}

static void serve_exit_here(void)
{
	struct gmt_hush hush;
	gmt_log_hush(&hush);
	serve(GMT_TRIGGER_EXIT, &service.asked[GMT_TRIGGER_EXIT],
	      &service.answered[GMT_TRIGGER_EXIT]);
	gmt_log_unhush(&hush);
}

static void await(enum gmt_trigger trigger, uint32_t ticket, uint64_t wait_ms)
{
	uint64_t deadline = gmt_clock_ms() + wait_ms;
	for (;;) {
		uint32_t answered = service.answered[trigger];
		uint64_t now = gmt_clock_ms();
		if (!service.has_thread || answered >= ticket || now >= deadline)
			return;
		gmt_futex_wait(&service.answered[trigger], answered, deadline - now);
	}
}

void gmt_service_wake(void)
{
	gmt_mailbox_ring(service.mailbox);
}

void gmt_service_ask(enum gmt_trigger trigger, uint64_t wait_ms)
{
	uint32_t ticket = ++service.asked[trigger];
	gmt_mailbox_ring(service.mailbox);
	await(trigger, ticket, wait_ms);
}

void gmt_service_end(enum gmt_ending ending, bool search_python, uint64_t wait_ms)
{
	uint32_t none = GMT_ENDING_NONE;
	if (atomic_compare_exchange_strong(&service.ending, &none, ending)) {
		service.search_python = search_python;
		gmt_service_ask(GMT_TRIGGER_EXIT, 0);
		if (!service.has_thread && ending == GMT_ENDING_EXIT)
			serve_exit_here();
	}
	await(GMT_TRIGGER_EXIT, 1, wait_ms);
}

bool gmt_service_has_ended(void)
{
	return service.ending != GMT_ENDING_NONE;
}

GMT_AFTER_FORK(reset)
{
	memset(&service, 0, sizeof(service));
}
