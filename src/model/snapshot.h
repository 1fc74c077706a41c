/* A snapshot: what one process held at one moment, and how it got there. It holds facts only;
 * verdicts are drawn from it by analysis/. gpumemtrace-snapshot(5) describes each field.
 *
 * Parts refer to each other by index, with GMT_NONE for none. Text may be NULL unless the schema
 * marks it as required. */
#pragma once

#include "base/arena.h"
#include "base/options.h"

enum { GMT_SNAPSHOT_VERSION = 1, GMT_MAX_WINDOWS = 64, GMT_MAX_DEPTH = 512 };
enum { GMT_MAX_COLLECTIONS = 8 };

#define GMT_SNAPSHOT_SUFFIX ".gmt.json"

enum gmt_trigger {
	GMT_TRIGGER_EXIT,
	GMT_TRIGGER_SIGNAL,
	GMT_TRIGGER_REQUEST,
	GMT_TRIGGER_OUT_OF_MEMORY,
	GMT_TRIGGER_CHECKPOINT,
	GMT_TRIGGER_COUNT,
};

enum gmt_ending { GMT_ENDING_NONE, GMT_ENDING_EXIT, GMT_ENDING_QUICK_EXIT, GMT_ENDING_SIGTERM };

enum gmt_kind {
	GMT_KIND_TENSOR,
	GMT_KIND_BUFFER,
	GMT_KIND_SEGMENT, /* memory that a pool carves up */
	GMT_KIND_CONTEXT,
	GMT_KIND_MODULE,
	GMT_KIND_LOCAL_MEMORY,
	GMT_KIND_STREAM,
	GMT_KIND_LIBRARY,
	GMT_KIND_OTHER,
	GMT_KIND_PINNED,
	GMT_KIND_MANAGED,
	GMT_KIND_IMPORTED,
};

enum gmt_category {
	GMT_CATEGORY_LIVE,
	GMT_CATEGORY_POOL_RESERVE,
	GMT_CATEGORY_CONTEXT,
	GMT_CATEGORY_UNCHARGED, /* not part of the figure in nvidia-smi */
};

enum gmt_pool_kind {
	GMT_POOL_DRIVER, /* the pages from which cuMemAlloc serves buffers */
	GMT_POOL_CACHE,	 /* a framework's caching allocator */
	GMT_POOL_STREAM_ORDERED,
	GMT_POOL_GRAPH,
	GMT_POOL_OPAQUE,
	GMT_POOL_ARENA, /* a framework's pool that never gives memory back */
	GMT_POOL_QUEUE, /* buffers whose frees are being put off */
};

/* What live memory is for. */
enum gmt_role {
	GMT_ROLE_OTHER, /* the program's own, and whatever is not known */
	GMT_ROLE_WEIGHTS,
	GMT_ROLE_GRADIENTS,
	GMT_ROLE_OPTIMIZER,
	GMT_ROLE_KV_CACHE,
	GMT_ROLE_ACTIVATIONS,
	GMT_ROLE_WORKSPACE,
	GMT_ROLE_TEMPORARIES,
	GMT_ROLE_COUNT,
};

/* Why a segment with no block in it is still there. */
enum gmt_hold {
	GMT_HOLD_CACHE,	      /* for reuse. Only this and the next are releasable */
	GMT_HOLD_DEAD_STREAM, /* in the free list of a stream that has been destroyed */
	GMT_HOLD_GRAPH,
	GMT_HOLD_PRIVATE_POOL,
	GMT_HOLD_FAILED_CAPTURE,
};
extern const char *const gmt_hold_names[];

enum gmt_misuse {
	GMT_MISUSE_UNKNOWN,
	GMT_MISUSE_DOUBLE,
	GMT_MISUSE_INTERIOR,
	GMT_MISUSE_SWEPT,
	GMT_MISUSE_WRONG_CALL,
};

/* Each ends with NULL. */
extern const char *const gmt_trigger_names[],
	*const gmt_ending_names[], *const gmt_kind_names[],
					   *const gmt_category_names[],
						   *const gmt_pool_kind_names[],
							   *const gmt_misuse_names[];

extern const char *const gmt_role_names[];

struct gmt_process {
	uint32_t pid;
	uint32_t parent_pid;
	const char *host;
	const char *run; /* shared by the processes that one command started */
	const char *job; /* shared by the runs that one launcher started, maybe on many hosts */
	uint32_t rank;
	uint32_t world_size;
	double start_time;
	const char *command;
	const char *directory;
	const char *language; /* NULL in a native program */
	bool simulated;
};

struct gmt_module {
	const char *path;
	const char *build_id;
};

/* A place in the source, as symbols describe it. */
struct gmt_location {
	const char *function;
	const char *file;
	uint32_t line;	    /* 0 if unknown */
	uint32_t rank_note; /* blame.c's, so that it looks at the paths once; 0 at first */
	const char *module; /* NULL unless it is native code */
	uint64_t offset;
	const struct gmt_phase_rule *phase_note; /* roles.c's, likewise */
};

/* Native if it has a module. Otherwise it is text: a language frame, or the name of a call. */
struct gmt_frame {
	uint32_t module;
	uint64_t offset; /* of the return address, from the module's load address */
	const char *function;
	const char *file;
	uint32_t line;

	/* From symbols, innermost inlined function first. Stored only if the command has put the
	 * names of the program's own code into the file, so that they outlive a rebuild. */
	GMT_LIST(struct gmt_location) locations;
};

/* Stacks form a tree. A stack is its innermost frame on top of an earlier stack. */
struct gmt_stack {
	uint32_t frame;
	uint32_t caller;
};

/* What a site held when live memory was at its highest in this window, and in those after it up to
 * the site's next row. */
struct gmt_high_share {
	uint32_t site;
	uint32_t window;
	uint64_t bytes;
};

struct gmt_device {
	const char *uuid;
	const char *name;
	uint32_t ordinal;
	uint32_t source; /* enum gmt_source */
	uint64_t capacity_bytes;
	uint64_t total_bytes;
	uint64_t peak_total_bytes;
	uint64_t peak_context_bytes;
	uint64_t peak_live_bytes;
	uint32_t peak_stack;
	uint64_t total_at_peak_bytes; /* when live memory was at its highest */

	/* The highest that each was in each window. All three are empty, or none is. */
	GMT_LIST(uint64_t) total_highs;
	GMT_LIST(uint64_t) live_highs;
	GMT_LIST(uint64_t) context_highs;
	/* By site and then by window. A site that is left out is close to its floors, or small. */
	GMT_LIST(struct gmt_high_share) high_shares;
};

struct gmt_pool {
	const char *name;
	uint32_t kind; /* enum gmt_pool_kind */
	uint32_t device;
	uint64_t reserved_bytes;
	uint64_t live_bytes;
	/* Parts of reserved - live. The rest lies between live blocks. */
	uint64_t releasable_bytes;
	uint64_t graph_bytes;
	uint64_t private_bytes;
	uint64_t failed_capture_bytes;
	uint64_t dead_stream_bytes; /* a part of releasable_bytes */
	uint64_t largest_hole_bytes;
	uint64_t limit_bytes; /* that the program or the framework set, or 0 if none is known */
	uint32_t stack;	      /* that caused most of the reserve */
	bool is_paged;	      /* its segments grow and shrink by pages */
};

/* The empty segments that one stack made a pool take, and that stay for one reason. */
struct gmt_reserve {
	uint32_t pool;
	uint32_t stack;
	uint32_t hold; /* enum gmt_hold */
	uint64_t bytes;
	uint64_t steps; /* allocations that added to it */
	/* The clock at the oldest segment and at the newest, and what each was taken for. */
	uint64_t first_event;
	uint64_t last_event;
	uint64_t first_bytes;
	uint64_t last_bytes;
};

/* What describes a site's memory, as against counting it. The tracer interns tags by their bytes,
 * so there must be no padding. A new fact is a member here and a row in schema.c. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"
struct gmt_tag {
	const char *label;	  /* the library and its call, or the kernel */
	const char *module_class; /* of the part of a model that was running: "LlamaMLP" */
	const char *module_path;  /* its place in the model: "model.layers.*.mlp" */
	uint64_t module_object;	  /* not stored: its address in the process, never followed */
	bool own;		  /* the program itself must free it */
	bool records_graph;	  /* autograd was recording */
	bool builds_module;	  /* made by the constructor of a part of a model */
	bool in_operation; /* made inside one call that allocates a lot, such as a forward pass */
	char unused[4];
};
#pragma GCC diagnostic pop

/* What a site's blocks were when a census of the program's objects last met them. */
struct gmt_seen {
	uint64_t bytes; /* that it held then; 0 if there has been none */
	uint64_t weights_bytes;
	uint64_t gradients_bytes;
	uint64_t optimizer_bytes;
	uint64_t kv_cache_bytes;
	uint64_t shown_bytes; /* what the arrays that were found cover of them */
	const char *holder;
};

struct gmt_site {
	uint32_t kind; /* enum gmt_kind */
	uint32_t device;
	uint32_t pool;
	uint32_t stack;
	struct gmt_tag tag;

	uint64_t swept_bytes; /* lost when their context was destroyed */
	uint64_t swept_count;
	uint64_t static_bytes; /* left to a destructor whose cudaFree we cannot see */
	uint64_t static_count;
	uint64_t stranded_bytes; /* reserve in the segments where this site has the largest block */

	/* A block is idle if it is older than the later half of the run, and was not named in it.
	 */
	bool use_is_known; /* whether each live block is idle; if not, the next three are 0 */
	uint64_t idle_bytes;
	uint64_t idle_count;
	uint64_t idle_event; /* the clock when any of the idle blocks was last made or named */

	uint64_t loop_last_event; /* the same, for the site that allocated just before that one */
	uint64_t collected_bytes; /* freed by the garbage collector */
	uint64_t collections;	  /* that freed any of it */
	uint64_t max_collected_bytes; /* by one of them */
	GMT_LIST(uint64_t) floors;    /* lowest bytes in each window; empty if all are 0 */

	struct gmt_seen seen;

	/* In Julia and R, from a search of the program's objects. */
	uint64_t reached_bytes; /* that it surely holds */
	uint64_t reached_event; /* the birth of the oldest of those */
	bool reach_is_known;	/* whether the rest is garbage; if not, the next three are 0 */
	uint64_t garbage_bytes;
	uint64_t garbage_count;
	uint64_t outlived_bytes; /* of the garbage, what was still held at an earlier collection */

	/* Not stored, and set by gmt_roles_assign(). */
	uint32_t role; /* enum gmt_role, as its stack and lifetimes show it */
	const struct gmt_workspace *workspace;

	const char *held_by;
	const char *held_as; /* the pattern that the path shows, such as "autograd", or "none" */
	/* If the holder has a capacity: the setting, and how many entries it allows and has. */
	const char *limited_by;
	uint64_t limit_entries;
	uint64_t held_entries;

	/* From here on is all that the ledger touches for a tensor, in few cache lines. */
	uint64_t bytes;
	uint64_t count;
	uint64_t peak_bytes; /* when live memory was at its highest */
	uint64_t peak_count;
	uint64_t allocations;
	uint64_t allocated_bytes;
	uint64_t bursts;	       /* allocations with other work since the previous one */
	uint64_t last_event;	       /* the clock at the latest allocation */
	uint64_t backward_freed_bytes; /* freed while a backward pass ran */
	uint64_t backward_kept_bytes;  /* the most that it held at the end of one */
	uint64_t peak_passing_bytes;   /* of peak_bytes, freed by the backward pass of the peak */
};

/* The blocks of a pile that were born in one stretch of the run. */
struct gmt_cohort {
	uint64_t count;
	uint64_t bytes;
	uint64_t passes; /* the site's bursts that they come from */
	uint64_t reused; /* those that were named again well after their own pass */
};

/* A site's live blocks, or the most that it ever dropped in one go. */
struct gmt_pile {
	uint32_t site;
	uint64_t first_event; /* the earliest birth and the latest */
	uint64_t last_event;
	GMT_LIST(struct gmt_cohort) cohorts; /* equal stretches between those */
	uint64_t freed_event;		     /* 0 for the live one */
	bool ran_out;			     /* it was dropped after a request had failed */

	bool use_is_known;
	uint64_t read;	       /* blocks that were named after they had been filled */
	uint64_t rereads;      /* passes in which its oldest block was named */
	uint64_t reused_early; /* of the reused, those last named while it still grew */

	uint64_t loop_first_event; /* the first allocation of the loop that made it */
	uint64_t longest_life;	   /* of the site's freed blocks, up to its latest allocation */
	uint64_t copies;	   /* freed blocks that had been copied into a larger one */
	uint64_t other_passes;	   /* the most in another that was dropped, and not on a failure */
	uint64_t other_event;	   /* when the latest of those began */
};

static inline uint64_t gmt_cohort_events(const struct gmt_pile *pile)
{
	return gmt_excess(pile->last_event, pile->first_event) / gmt_max(pile->cohorts.count, 1) +
	       1;
}

struct gmt_buffer {
	uint64_t address;
	uint64_t bytes;
	uint64_t age_ms;
	uint32_t site;

	/* Not stored. */
	uint64_t born_event;
};

/* One of the largest live blocks, as the census found it. Its text may be NULL. */
struct gmt_tensor {
	uint32_t site;
	uint32_t role; /* enum gmt_role; other unless the census could tell */
	uint64_t bytes;
	const char *name;
	uint64_t address; /* 0 in older snapshots */
	bool is_garbage;
	const char *dtype; /* if it is set, so is the shape */
	GMT_LIST(uint64_t) shape;
};

/* A stretch of addresses that a framework's pool carves its blocks from. */
struct gmt_extent {
	uint64_t address;
	uint64_t bytes;
	uint32_t pool;
};

struct gmt_bad_free {
	uint32_t misuse; /* enum gmt_misuse */
	uint64_t address;
	uint64_t bytes;
	uint64_t count;
	uint32_t stack;
	uint32_t allocation_stack;
	uint32_t first_free_stack;
};

struct gmt_neighbour {
	uint32_t pid;
	const char *name;
	uint64_t bytes;
};

/* A share of a GPU's memory at the moment of a failure. */
struct gmt_share {
	uint32_t site;
	uint64_t bytes;
	uint64_t count;
	uint64_t idle_bytes;
	uint64_t stranded_bytes;
};

/* The model that was running at a failure, as the census found it. Unknown figures are 0. */
struct gmt_step {
	const char *module_path; /* "model.layers.6.mlp" */
	const char *module_class;
	const char
		*model_base; /* the package whose class the model extends, if not the framework */
	uint64_t layers;     /* in its largest stack of repeated layers */
	uint64_t layers_done;
	uint64_t layer_input_bytes;
	uint64_t output_bytes; /* that its last layer is still to make, in float32 */
	uint64_t batch;
	uint64_t tokens; /* at the end of a generation */
	uint64_t tokens_done;
	uint64_t trainable_bytes;
	uint64_t float32_bytes; /* of its weights */
	uint64_t state_bytes;	/* that its optimizer holds once it has made a step */
	bool is_eval;
	bool has_optimizer;
};

struct gmt_failure {
	uint32_t device;
	uint32_t stack;
	uint64_t request_bytes;
	uint64_t count;
	uint64_t event; /* the clock when it first failed */

	/* The rest is known if the failure was looked at while the caller waited. */
	bool has_state;
	uint64_t total_bytes;
	uint64_t live_bytes;
	uint64_t reserve_bytes;
	uint64_t largest_hole_bytes;
	bool device_read;
	uint64_t device_free_bytes;
	uint32_t pool; /* that refused it, or GMT_NONE for the driver */
	bool in_backward;
	bool was_printed;
	struct gmt_step step;
	GMT_LIST(struct gmt_share) sites;  /* the largest live ones */
	GMT_LIST(struct gmt_share) shares; /* of the largest lines, each under its first site */
	GMT_LIST(struct gmt_neighbour) neighbours;
};

/* A block that was made or freed in an episode. Its changes count from 1, and 0 is outside it. */
struct gmt_life {
	uint32_t site;
	uint64_t bytes;
	uint32_t born;
	uint32_t freed;
};

/* The step in which a GPU's live memory peaked, or in which a request failed after that. Its time
 * is counted in changes: allocations and frees of large blocks. */
struct gmt_episode {
	uint32_t device;
	uint32_t changes;
	uint32_t climax;	/* the changes up to the peak or the failure */
	uint64_t failure_event; /* that of the failure, or 0 for the peak */
	uint32_t backward_first;
	uint32_t backward_last;
	uint64_t steady_bytes;	       /* the least that was live apart from `lives` */
	GMT_LIST(uint64_t) live_highs; /* in equal parts of the changes */
	GMT_LIST(struct gmt_life) lives;
};

/* A step that the program named with gpumemtrace_mark(). */
struct gmt_mark {
	const char *name;
	uint64_t count;
	uint64_t first_live_bytes;
	uint64_t last_live_bytes;
};

struct gmt_note {
	const char *text;
};

struct gmt_snapshot {
	struct gmt_process process;
	double time;
	uint32_t sequence;
	uint32_t trigger; /* enum gmt_trigger */
	uint32_t ending;  /* enum gmt_ending */

	uint32_t exit_status; /* known only at exit, and kept only if an allocation has failed */

	uint64_t dropped; /* records that could not be kept */
	uint64_t events;  /* the clock: allocations, launches and waits */
	uint64_t launches;
	uint64_t superseded_graphs; /* replayed, but never once a newer one had been made */
	uint64_t window_events;
	GMT_LIST(uint64_t) window_ms; /* when each window began */
	uint64_t last_event_ms;
	uint64_t backward_passes; /* that have ended */
	bool in_backward;
	/* The clock at the latest few, in Julia and R; oldest first. */
	GMT_LIST(uint64_t) full_collections;

	GMT_LIST(struct gmt_note) notes;
	GMT_LIST(struct gmt_device) devices;
	GMT_LIST(struct gmt_pool) pools;
	GMT_LIST(struct gmt_reserve) reserves;
	GMT_LIST(struct gmt_site) sites;
	GMT_LIST(struct gmt_pile) piles;
	GMT_LIST(struct gmt_bad_free) bad_frees;
	GMT_LIST(struct gmt_failure) failures;
	GMT_LIST(struct gmt_mark) marks;
	GMT_LIST(struct gmt_module) modules;
	GMT_LIST(struct gmt_frame) frames;
	GMT_LIST(struct gmt_stack) stacks;
	/* These are left out of checkpoints. */
	GMT_LIST(struct gmt_episode) episodes;
	GMT_LIST(struct gmt_tensor) tensors;
	GMT_LIST(struct gmt_buffer) buffers;
	GMT_LIST(struct gmt_extent) segments;

	/* Not stored. */
	const char *path;
};

static inline enum gmt_category gmt_kind_category(enum gmt_kind kind)
{
	if (kind <= GMT_KIND_BUFFER)
		return GMT_CATEGORY_LIVE;
	if (kind == GMT_KIND_SEGMENT)
		return GMT_CATEGORY_POOL_RESERVE;
	return kind <= GMT_KIND_OTHER ? GMT_CATEGORY_CONTEXT : GMT_CATEGORY_UNCHARGED;
}

/* A stack's locations, innermost first. */
struct gmt_trace {
	size_t count;
	const struct gmt_location *items[GMT_MAX_DEPTH];
};

/* Needs the frames' locations. The stack GMT_NONE gives an empty trace. */
void gmt_snapshot_trace(const struct gmt_snapshot *snapshot, uint32_t stack,
			struct gmt_trace *trace);

/* Gives each frame that has no locations yet the one that its own fields describe. */
bool gmt_snapshot_locate(struct gmt_arena *arena, struct gmt_snapshot *snapshot);
void gmt_snapshot_unlocate(struct gmt_snapshot *snapshot);
