#include "tracer/lang/r_frames.h"

#include <dlfcn.h>
#include <setjmp.h>

#include "tracer/lang/r_methods.h"
#include "tracer/loader/dlsym.h"

#define AT(field) offsetof(struct api, field)
#define TOP_LEVEL "top-level scope"

enum { IS_FUNCTION = 4, MAX_CALLS = 128, MAX_CONTEXTS = 1024, MAX_PARENTS = 64 };
enum { FIRST_WITH_RELATIVE_PC = 4, INSTRUCTION_BYTES = 8, LAST_LINE = 2, INDEX_TABLES = 4 };
enum { OPERANDS = 3 }; /* among a context's stacks */

/* RCNTXT, as far as it is needed. The fields about code describe the caller. */
struct context {
	const struct context *next;
	int flags;
	sigjmp_buf jump;
	int counts[2];
	const void *arguments;
	const void *function;
	const void *caller_environment;
	const void *call;
	const void *environment;
	const void *cleanup[4];
	int state[3];
	const void *bytecode;
	const char *const *pc;
	union {
		struct {
			const void *stacks[5];
			const void *srcref;
		} older;
		struct {
			ptrdiff_t relative_pc;
			const void *stacks[6];
			const void *srcref;
		} newer;
	};
};

static struct api {
	const struct context *const *innermost;
	const void *const *global_environment;
	const void *const *base_namespace;
	const void *const *in_bytecode;
} api;

static const struct gmt_import imports[] = {
	{ "R_GlobalContext", AT(innermost) },
	{ "R_GlobalEnv", AT(global_environment) },
	{ "R_BaseNamespace", AT(base_namespace) },
	{ "R_InBCInterpreter", AT(in_bytecode) },
};

static bool is_newer;

struct call {
	const void *call;
	const void *function;
	const void *environment;
	const void *caller_environment;
	const void *srcref; /* of the statement that was running when it was made */
};

struct stack {
	struct gmt_r_reader *reader;
	size_t count;
	struct call calls[MAX_CALLS];
	bool is_whole;
};

/* Compiled code has, among its last constants, a table from each instruction to a srcref. */
static const void *find_compiled_srcref(struct gmt_r_reader *reader, const struct context *context)
{
	size_t count;
	const char *pc = NULL;
	const char *code = gmt_r_items(
		reader, gmt_r_part(reader, context->bytecode, GMT_R_BYTECODE, GMT_R_HEAD),
		GMT_R_INTEGERS, &count);
	const void *constants = gmt_r_part(reader, context->bytecode, GMT_R_BYTECODE, GMT_R_TAIL);
	if (!code || (!is_newer && !gmt_r_copy(reader, &pc, context->pc, sizeof(pc))))
		return NULL;
	size_t at = is_newer ? (size_t)context->newer.relative_pc
			     : ((uintptr_t)pc - (uintptr_t)code) / INSTRUCTION_BYTES;

	gmt_r_items(reader, constants, GMT_R_LIST, &count);
	for (size_t i = count; i > gmt_excess(count, INDEX_TABLES); i--) {
		const void *table = gmt_r_element(reader, constants, GMT_R_LIST, i - 1);
		if (gmt_r_is_named(reader, gmt_r_attribute(reader, table, "class"), "srcrefsIndex"))
			return gmt_r_element(reader, constants, GMT_R_LIST,
					     (size_t)gmt_r_integer(reader, table, at));
	}
	return NULL;
}

static void read_calls(struct gmt_r_reader *reader, struct stack *stack)
{
	struct context context = { .next = *api.innermost };
	stack->reader = reader;
	stack->count = 0;
	for (size_t i = 0; i < MAX_CONTEXTS && stack->count < MAX_CALLS &&
			   gmt_r_copy(reader, &context, context.next, sizeof(context));
	     i++) {
		if (!(context.flags & IS_FUNCTION))
			continue;
		const void *srcref = is_newer ? context.newer.srcref : context.older.srcref;
		stack->calls[stack->count++] = (struct call){
			.call = context.call,
			.function = context.function,
			.environment = context.environment,
			.caller_environment = context.caller_environment,
			.srcref = srcref == *api.in_bytecode
					  ? find_compiled_srcref(reader, &context)
					  : srcref,
		};
	}
	stack->is_whole = !context.next;
}

/* A package's namespace has its imports for a parent, and they have base's namespace. */
static bool put_package(struct gmt_r_reader *reader, struct gmt_r_line *line,
			const void *environment)
{
	static const char prefix[] = "imports:";
	const void *child = NULL;
	for (size_t i = 0; environment != *api.base_namespace; i++) {
		if (!environment || environment == *api.global_environment || i == MAX_PARENTS)
			return false;
		child = environment;
		environment = gmt_r_part(reader, environment, GMT_R_ENVIRONMENT, GMT_R_TAIL);
	}
	struct gmt_r_text name = gmt_r_text(reader, gmt_r_attribute(reader, child, "name"));
	gmt_r_put(line, "<package ");
	if (name.length > strlen(prefix) && memcmp(name.bytes, prefix, strlen(prefix)) == 0)
		gmt_r_put_text(line, (struct gmt_r_text){ name.bytes + strlen(prefix),
							  name.length - strlen(prefix) });
	else
		gmt_r_put(line, "base");
	gmt_r_put(line, ">");
	return true;
}

/* Code that was typed in has srcrefs too, with no file and lines that start again each time. An
 * installed package may have them, as aliases for files that were there when it was built. */
static bool put_source(struct gmt_r_reader *reader, struct gmt_r_frame *frame, const void *srcref)
{
	const void *source = gmt_r_attribute(reader, srcref, "srcfile");
	struct gmt_r_text name = gmt_r_text(reader, gmt_r_variable(reader, source, "filename"));
	int32_t line = gmt_r_integer(reader, srcref, 0);
	if (!name.length || line <= 0 || gmt_r_variable(reader, source, "original"))
		return false;
	if (!strchr("/~<", name.bytes[0])) {
		gmt_r_put_text(&frame->file,
			       gmt_r_text(reader, gmt_r_variable(reader, source, "wd")));
		gmt_r_put(&frame->file, frame->file.length ? "/" : "");
	}
	gmt_r_put_text(&frame->file, name);
	frame->line = (uint32_t)line;
	return true;
}

static bool lies_within(struct gmt_r_reader *reader, const void *srcref, const void *function)
{
	const void *whole = gmt_r_attribute(reader, function, "srcref");
	int32_t line = gmt_r_integer(reader, srcref, 0);
	return whole && line >= gmt_r_integer(reader, whole, 0) &&
	       line <= gmt_r_integer(reader, whole, LAST_LINE) &&
	       gmt_r_attribute(reader, whole, "srcfile") ==
		       gmt_r_attribute(reader, srcref, "srcfile");
}

/* An argument is evaluated when it is first used, so a call need not be written in the function
 * that is running it. */
static bool is_displaced(const struct stack *stack, size_t index)
{
	return index + 1 < stack->count &&
	       stack->calls[index].caller_environment != stack->calls[index + 1].environment;
}

/* Such a call has its own line only if it is compiled or in braces. If not, the line is that of the
 * call whose argument it is. */
static bool put_call_source(const struct stack *stack, size_t index, struct gmt_r_frame *frame)
{
	const void *environment = stack->calls[index].caller_environment;
	for (size_t i = index; i < stack->count; i++) {
		const struct call *call = &stack->calls[i];
		if (call->caller_environment != environment)
			continue;
		if (!is_displaced(stack, i))
			return put_source(stack->reader, frame, call->srcref);
		if (!lies_within(stack->reader, call->srcref, call[1].function) &&
		    put_source(stack->reader, frame, call->srcref))
			return true;
	}
	return false;
}

static void clear_frame(struct gmt_r_frame *frame)
{
	gmt_r_clear(&frame->function);
	gmt_r_clear(&frame->file);
	frame->line = 0;
	frame->lacks_source = false;
}

/* Starts the frame of the code whose environment this is. eval() has a context too. */
static void begin_frame(const struct stack *stack, size_t from, const void *environment,
			struct gmt_r_frame *frame)
{
	const struct call *owner = stack->calls + from;
	const struct call *end = stack->calls + stack->count;
	while (owner < end && (owner->environment != environment ||
			       gmt_r_type(stack->reader, owner->function) != GMT_R_CLOSURE))
		owner++;
	clear_frame(frame);
	if (owner < end)
		gmt_r_put_function(stack->reader, &frame->function, owner->call);
	else
		gmt_r_put(&frame->function, stack->is_whole ? TOP_LEVEL : "<unknown>");
}

/* do.call() builds its call from values, which may differ each time. */
static bool is_built(const struct stack *stack, size_t index)
{
	return index + 1 < stack->count &&
	       gmt_r_is_named(stack->reader,
			      gmt_r_part(stack->reader, stack->calls[index + 1].call, GMT_R_CALL,
					 GMT_R_HEAD),
			      "do.call");
}

static void describe_caller(const struct stack *stack, size_t index, struct gmt_r_frame *frame)
{
	const struct call *call = &stack->calls[index];
	begin_frame(stack, index + 1, call->caller_environment, frame);
	if (put_call_source(stack, index, frame) ||
	    put_package(stack->reader, &frame->file, call->caller_environment))
		return;
	frame->lacks_source = true;
	gmt_r_put(&frame->file, "<");
	gmt_r_put_call(stack->reader, &frame->file, call->call, !is_built(stack, index));
	gmt_r_put(&frame->file, ">");
}

/* For a function that is in native code, or is evaluating an argument. */
static void describe_running(const struct stack *stack, size_t index, struct gmt_r_frame *frame)
{
	const struct call *call = index < stack->count ? &stack->calls[index] : NULL;
	const void *environment = call ? call->environment : *api.global_environment;
	begin_frame(stack, index, environment, frame);
	if (!put_package(stack->reader, &frame->file, environment))
		gmt_r_put(&frame->file, "<R code>");
}

/* Follows the calls that led to the innermost one, which leave out those that only wait for an
 * argument: in model(x$cuda()), the copy is no part of the forward pass. */
struct lineage {
	const void *environment; /* of the next of them */
	bool makes_state;
};

static bool describe_method(const struct stack *stack, size_t index, struct lineage *lineage,
			    struct gmt_r_frame *frame)
{
	const struct call *call = &stack->calls[index];
	if (call->environment != lineage->environment ||
	    gmt_r_type(stack->reader, call->function) != GMT_R_CLOSURE)
		return false;
	lineage->environment = call->caller_environment;
	/* The frame before was this function's own. */
	lineage->makes_state |= gmt_r_makes_state(frame->function.bytes);
	const char *name = gmt_r_method_name(stack->reader, call->function, lineage->makes_state);
	if (!name)
		return false;
	clear_frame(frame);
	gmt_r_put(&frame->function, name);
	gmt_r_put(&frame->file, GMT_R_TORCH_FILE);
	return true;
}

void gmt_r_frames_visit(struct gmt_r_reader *reader,
			void (*visit)(const struct gmt_r_frame *frame, void *data), void *data)
{
	struct stack stack;
	struct gmt_r_frame frame;
	read_calls(reader, &stack);
	describe_running(&stack, 0, &frame);
	visit(&frame, data);
	struct lineage lineage = { .environment = stack.count ? stack.calls[0].environment : NULL };
	for (size_t i = 0; i < stack.count; i++) {
		if (describe_method(&stack, i, &lineage, &frame))
			visit(&frame, data);
		describe_caller(&stack, i, &frame);
		visit(&frame, data);
		if (is_displaced(&stack, i)) {
			describe_running(&stack, i + 1, &frame);
			visit(&frame, data);
		}
	}
}

bool gmt_r_frames_in_full_gc(void)
{
	struct gmt_r_reader reader = { 0 };
	for (const struct context *context = *api.innermost; context; context = context->next) {
		/* Packages call it by value, so its name need not be in the call. */
		if (context->flags & IS_FUNCTION &&
		    gmt_r_part(&reader, context->environment, GMT_R_ENVIRONMENT, GMT_R_TAIL) ==
			    *api.base_namespace &&
		    gmt_r_is_true(&reader, context->environment, "full"))
			return true;
	}
	return false;
}

struct gmt_r_context_layout gmt_r_context_layout = {
	.arguments = offsetof(struct context, arguments),
	.environment = offsetof(struct context, environment),
};

uintptr_t gmt_r_frames_innermost(void)
{
	return (uintptr_t)*api.innermost;
}

bool gmt_r_frames_init(int minor)
{
	is_newer = minor >= FIRST_WITH_RELATIVE_PC;
	gmt_r_context_layout.operands = is_newer ? offsetof(struct context, newer.stacks[OPERANDS])
						 : offsetof(struct context, older.stacks[OPERANDS]);
	return gmt_dl_import(RTLD_DEFAULT, imports, GMT_LENGTH(imports), &api) == 0;
}
