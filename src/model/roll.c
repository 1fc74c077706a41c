#include "model/roll.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"
#include "model/writer.h"

#define MAGIC UINT64_C(0x31306c6c72746d67)

/* Pages that nobody writes to cost nothing. */
enum { COPIES_BYTES = 64 << 20, MAX_COPY_BYTES = 16 << 20, MAX_ANCESTORS = 256 };

struct gmt_roll {
	uint64_t magic;
	long keeper_ticks; /* tell the keeper from a later process with its pid */
	double start_time;
	_Atomic uint32_t entry_count;
	_Atomic uint32_t copies_bytes;
	struct gmt_roll_entry entries[GMT_ROLL_ENTRIES];
	char copies[];
};

static size_t roll_bytes(bool takes_copies)
{
	return sizeof(struct gmt_roll) + (takes_copies ? COPIES_BYTES : 0);
}

static struct gmt_roll_handle *attach(struct gmt_rolls *rolls, int id, size_t bytes)
{
	struct gmt_roll *roll = rolls->count < GMT_MAX_ROLLS ? shmat(id, NULL, 0) : MAP_FAILED;
	if (roll == MAP_FAILED)
		return NULL;
	madvise(roll, bytes, MADV_DONTFORK);
	madvise(roll, bytes, MADV_DONTDUMP);
	rolls->items[rolls->count] = (struct gmt_roll_handle){
		.roll = roll, .id = id, .takes_copies = bytes == roll_bytes(true)
	};
	return &rolls->items[rolls->count++];
}

static void detach_last(struct gmt_rolls *rolls)
{
	shmdt(rolls->items[--rolls->count].roll);
}

static bool create(struct gmt_rolls *rolls, bool takes_copies, int mode, bool is_lasting)
{
	int id = shmget(IPC_PRIVATE, roll_bytes(takes_copies), IPC_CREAT | SHM_NORESERVE | mode);
	const struct gmt_roll_handle *handle =
		id < 0 ? NULL : attach(rolls, id, roll_bytes(takes_copies));
	if (id >= 0 && !(handle && is_lasting))
		shmctl(id, IPC_RMID, NULL);
	if (!handle)
		return false;
	handle->roll->keeper_ticks = gmt_proc_stat(GMT_PROC_SELF).start_ticks;
	handle->roll->start_time = gmt_clock_date();
	handle->roll->magic = MAGIC;
	return true;
}

static void create_all(struct gmt_rolls *rolls, bool is_lasting)
{
	if (!create(rolls, true, 0600, is_lasting))
		create(rolls, false, 0600, is_lasting);
	if (geteuid() == 0)
		create(rolls, false, 0666, is_lasting);
}

void gmt_rolls_create(struct gmt_rolls *rolls)
{
	create_all(rolls, false);
}

typedef bool roll_test(const struct shmid_ds *status, long pid);

/* A process that has another user's old pid must not take that user's segment for its own. */
static bool is_its_keepers(const struct shmid_ds *status)
{
	char path[32];
	struct stat keeper;
	uid_t creator = status->shm_perm.cuid;
	snprintf(path, sizeof(path), "/proc/%d", (int)status->shm_cpid);
	return creator == 0 || creator == geteuid() ||
	       (stat(path, &keeper) == 0 && keeper.st_uid == creator);
}

/* Attaches the rolls that pass the test, and whose keepers are alive or not, as asked. */
static void find(struct gmt_rolls *rolls, roll_test *is_wanted, long pid, bool of_living)
{
	struct shm_info limits;
	int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&limits);
	for (int index = 0; index <= last; index++) {
		struct shmid_ds status;
		int id = shmctl(index, SHM_STAT, &status);
		if (id < 0 || status.shm_cpid <= 0 ||
		    (status.shm_segsz != roll_bytes(true) &&
		     status.shm_segsz != roll_bytes(false)) ||
		    !is_wanted(&status, pid) || !is_its_keepers(&status))
			continue;
		const struct gmt_roll_handle *handle = attach(rolls, id, status.shm_segsz);
		if (!handle)
			continue;
		struct gmt_proc_stat keeper = gmt_proc_stat(status.shm_cpid);
		bool is_living = keeper.state ? keeper.start_ticks == handle->roll->keeper_ticks
					      : kill(status.shm_cpid, 0) == 0 || errno != ESRCH;
		if (handle->roll->magic != MAGIC || is_living != of_living)
			detach_last(rolls);
	}
}

static bool is_lasting_of(const struct shmid_ds *status, long keeper)
{
	return status->shm_cpid == keeper && !(status->shm_perm.mode & SHM_DEST);
}

static bool may_be_abandoned(const struct shmid_ds *status, long unused)
{
	(void)unused;
	return status->shm_perm.cuid == geteuid() && !(status->shm_perm.mode & SHM_DEST);
}

void gmt_rolls_open_lasting(struct gmt_rolls *rolls, long keeper)
{
	find(rolls, is_lasting_of, keeper, true);
}

void gmt_rolls_remove(const struct gmt_rolls *rolls)
{
	GMT_EACH(handle, *rolls)
		shmctl(handle->id, IPC_RMID, NULL);
}

double gmt_rolls_create_lasting(void)
{
	struct gmt_rolls rolls = { 0 };
	find(&rolls, may_be_abandoned, 0, false);
	gmt_rolls_remove(&rolls);
	while (rolls.count)
		detach_last(&rolls);

	gmt_rolls_open_lasting(&rolls, getpid());
	if (!rolls.count)
		create_all(&rolls, true);
	double start_time = rolls.count ? rolls.items[0].roll->start_time : gmt_clock_date();
	while (rolls.count)
		detach_last(&rolls);
	return start_time;
}

static bool is_to_be_signed(const struct shmid_ds *status, long pid)
{
	bool is_public = status->shm_perm.mode & 0002;
	if (is_public && status->shm_perm.cuid == geteuid())
		return false;
	for (size_t steps = 0; pid > 0 && pid != status->shm_cpid && steps < MAX_ANCESTORS; steps++)
		pid = gmt_proc_stat(pid).parent;
	return pid == status->shm_cpid;
}

void gmt_rolls_sign(struct gmt_rolls *rolls, const struct gmt_process *process)
{
	find(rolls, is_to_be_signed, process->pid, true);
	GMT_EACH(handle, *rolls) {
		uint32_t index = handle->roll->entry_count++;
		if (index >= GMT_ROLL_ENTRIES)
			continue;
		handle->own = &handle->roll->entries[index];
		handle->own->start_time = process->start_time;
		snprintf(handle->own->command, sizeof(handle->own->command), "%s",
			 process->command);
		handle->own->pid = process->pid;
	}
}

static bool leave_text(const struct gmt_roll_handle *handle, const char *text, uint32_t bytes)
{
	uint32_t offset = handle->roll->copies_bytes;
	handle->own->copy_bytes = 0;
	do {
		if (!text || !handle->takes_copies || offset > COPIES_BYTES - bytes)
			return false;
	} while (!atomic_compare_exchange_weak(&handle->roll->copies_bytes, &offset,
					       offset + bytes));
	memcpy(handle->roll->copies + offset, text, bytes);
	handle->own->copy_offset = offset;
	handle->own->copy_bytes = bytes;
	handle->own->has_ended = true;
	return true;
}

bool gmt_rolls_leave_copy(const struct gmt_rolls *rolls, const struct gmt_snapshot *snapshot)
{
	struct gmt_arena scratch = { 0 };
	struct gmt_snapshot copy = *snapshot;
	struct gmt_out out;
	char *text = rolls->count ? gmt_arena_alloc(&scratch, MAX_COPY_BYTES, 1) : NULL;
	copy.buffers.count = copy.segments.count = 0;
	gmt_out_init_memory(&out, text, MAX_COPY_BYTES);
	if (text)
		gmt_snapshot_write(&copy, &out);
	if (text && gmt_out_flush(&out))
		text = NULL;

	bool all_have_it = true;
	GMT_EACH(handle, *rolls) {
		if (handle->own)
			all_have_it &=
				leave_text(handle, text, (uint32_t)(MAX_COPY_BYTES - out.room));
	}
	gmt_arena_finish(&scratch);
	return all_have_it;
}

void gmt_rolls_leave_verdict(const struct gmt_rolls *rolls, enum gmt_status status,
			     const char *reason)
{
	GMT_EACH(handle, *rolls) {
		if (!handle->own)
			continue;
		snprintf(handle->own->reason, sizeof(handle->own->reason), "%s", reason);
		handle->own->status = status;
		handle->own->has_verdict = true;
		handle->own->has_ended = true;
	}
}

static const char *read_text(struct gmt_arena *arena, const char *text, size_t room)
{
	char *copy = gmt_arena_alloc(arena, room + 1, 1);
	return copy ? memcpy(copy, text, room) : "";
}

static struct gmt_signer read_entry(struct gmt_arena *arena, const struct gmt_roll_handle *handle,
				    const struct gmt_roll_entry *entry)
{
	struct gmt_signer signer = { .pid = entry->pid, .has_ended = entry->has_ended };
	uint64_t offset = entry->copy_offset;
	signer.start_time = entry->start_time;
	signer.command = read_text(arena, entry->command, sizeof(entry->command));
	signer.copy_bytes = entry->copy_bytes;
	if (signer.has_ended && handle->takes_copies && signer.copy_bytes &&
	    offset + signer.copy_bytes <= COPIES_BYTES)
		signer.copy = handle->roll->copies + offset;
	signer.has_verdict = signer.has_ended && entry->has_verdict;
	signer.status = entry->status;
	signer.reason = read_text(arena, entry->reason, sizeof(entry->reason));
	return signer;
}

struct gmt_signers gmt_rolls_read(struct gmt_arena *arena, const struct gmt_rolls *rolls)
{
	struct gmt_signers signers = { 0 };
	GMT_EACH(handle, *rolls) {
		size_t count = handle->roll->entry_count;
		signers.unlisted_count += gmt_excess(count, GMT_ROLL_ENTRIES);
		for (size_t i = 0; i < count && i < GMT_ROLL_ENTRIES; i++)
			GMT_PUSH(arena, signers,
				 read_entry(arena, handle, &handle->roll->entries[i]));
	}
	return signers;
}
