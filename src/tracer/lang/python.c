#include "tracer/lang/python.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "tracer/core/notes.h"
#include "tracer/lang/cpython.h"
#include "tracer/lang/language.h"

#define VERSION_SPREAD UINT64_C(0xD6E8FEB86659FD93)
#define FRAME_SPREAD UINT64_C(0x9E3779B97F4A7C15)
#define READ(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

/* Byte offsets in x86-64 release builds with the GIL. They do not change within a minor version.
 * A 0 in `owner` or `bytecode` means that the version has no such field. */
struct layout {
	int minor;
	int thread_frame;
	int c_frame; /* from there to the frame; -1 if the thread points at it directly */
	int previous, code, position, owner;
	int file, name, first_line, lines, bytecode, first_traceable;
	int ascii_text, wide_text;
	int variables, argument_count;
};

/* clang-format off */
static const struct layout layouts[] = {
	{  9, 24, -1, 24, 32, 104,  0, 104, 112, 40, 120,   0,   0, 48, 72, 360, 16 },
	{ 10, 24, -1, 24, 32,  96,  0, 104, 112, 40, 120,   0,   0, 48, 72, 352, 16 },
	{ 11, 56,  8, 48, 32,  56, 69, 112, 120, 72, 136, 184, 168, 48, 72,  72, 56 },
	{ 12, 56,  0,  8,  0,  56, 70, 112, 120, 68, 136, 192, 176, 40, 56,  72, 52 },
	{ 13, 72, -1,  8,  0,  56, 70, 112, 120, 68, 136, 200, 184, 40, 56,  72, 52 },
	{ 14, 72, -1,  8,  0,  56, 74, 112, 120, 68, 136, 208, 192, 40, 56,  80, 52 },
};
/* clang-format on */

/* The same from 3.12 on. */
enum { FRAME_CODE = 0, FRAME_PREVIOUS = 8, FRAME_POSITION = 56, CODE_VERSION = 92 };

enum { MAX_TEXT_BYTES = 1024 };
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, TEXT_STATE = 32, BYTES_DATA = 32, IS_ENTRY_3_11 = 68 };
enum { CELL_CONTENTS = 16, TYPE_NAME = 24, TYPE_BASE = 256 };
enum { TEXT_KIND_SHIFT = 2, TEXT_COMPACT = 0x20, TEXT_ASCII = 0x40 };
enum { OWNED_BY_GENERATOR = 1, FIRST_SHIM_OWNER = 3, REFERENCE_TAGS = 7, CODE_UNIT_BYTES = 2 };

static GMT_HOT_DATA struct layout chosen_layout;
static GMT_HOT_DATA const struct layout *_Atomic known_layout;
static atomic_bool present;
static atomic_bool has_stopped;
static size_t evaluation_loop_bytes;

struct cursor {
	const struct layout *layout;
	const void *next;
	size_t steps;

	const void *frame;
	const void *code;
	int offset;
	bool is_entry; /* the outermost frame of one native call of the evaluation loop */
};

static inline struct cursor first_frame(void)
{
	struct cursor cursor = { .layout = atomic_load_explicit(&known_layout,
								memory_order_acquire) };
	const void *thread = cursor.layout && gmt_py.Py_IsInitialized()
				     ? gmt_py.PyGILState_GetThisThreadState()
				     : NULL;
	if (thread)
		cursor.next = READ(void *, thread, cursor.layout->thread_frame);
	if (cursor.next && cursor.layout->c_frame >= 0)
		cursor.next = READ(void *, cursor.next, cursor.layout->c_frame);
	return cursor;
}

static bool is_shim(const struct layout *layout, const void *frame)
{
	return layout->minor >= 12 && READ(uint8_t, frame, layout->owner) >= FIRST_SHIM_OWNER;
}

static inline const char *code_of(const struct layout *layout, const void *frame)
{
	if (is_shim(layout, frame))
		return NULL;
	const char *code =
		(const char *)(READ(uintptr_t, frame, layout->code) & ~(uintptr_t)REFERENCE_TAGS);
	return code && READ(void *, code, OBJECT_TYPE) == gmt_py.PyCode_Type ? code : NULL;
}

/* False for the frames that Python itself leaves out of tracebacks. */
static bool decode(struct cursor *cursor, const void *frame)
{
	const struct layout *layout = cursor->layout;
	const char *code = code_of(layout, frame);
	if (!code)
		return false;
	cursor->frame = frame;
	cursor->code = code;

	if (!layout->bytecode) {
		int position = READ(int, frame, layout->position);
		cursor->offset = layout->minor == 9 ? position : position * CODE_UNIT_BYTES;
		return true;
	}
	cursor->offset = (int)(READ(char *, frame, layout->position) - (code + layout->bytecode));
	return READ(uint8_t, frame, layout->owner) == OWNED_BY_GENERATOR ||
	       cursor->offset >= READ(int, code, layout->first_traceable) * CODE_UNIT_BYTES;
}

static bool is_entry(const struct cursor *cursor, const void *frame)
{
	const struct layout *layout = cursor->layout;
	if (layout->minor <= 11)
		return layout->minor < 11 || READ(bool, frame, IS_ENTRY_3_11);
	return !cursor->next || is_shim(layout, cursor->next);
}

static bool advance(struct cursor *cursor)
{
	cursor->is_entry = false;
	while (cursor->next && cursor->steps++ < GMT_MAX_LANGUAGE_DEPTH) {
		const void *frame = cursor->next;
		cursor->next = READ(void *, frame, cursor->layout->previous);
		if (decode(cursor, frame)) {
			cursor->is_entry = is_entry(cursor, frame);
			return true;
		}
	}
	return false;
}

struct text {
	const char *data;
	size_t length;
	size_t width;
};

static struct text text_of(const struct layout *layout, const void *object)
{
	uint32_t state = READ(uint32_t, object, TEXT_STATE);
	if (!(state & TEXT_COMPACT))
		return (struct text){ "?", 1, 1 };
	return (struct text){
		.data = (const char *)object +
			(state & TEXT_ASCII ? layout->ascii_text : layout->wide_text),
		.length = READ(size_t, object, OBJECT_LENGTH),
		.width = state >> TEXT_KIND_SHIFT & 7,
	};
}

/* Mixes in the length and the last 16 bytes, which is where generated names differ. */
static uint64_t hash_ending(uint64_t hash, const char *data, size_t bytes)
{
	uint64_t words[2] = { 0 };
	if (bytes >= sizeof(words))
		memcpy(words, data + bytes - sizeof(words), sizeof(words));
	else
		memcpy(words, data, bytes);
	return gmt_hash_word(gmt_hash_word(hash + bytes, words[0]), words[1]);
}

/* A freed code object's address is reused at once, so the address alone says too little. */
GMT_NOINLINE static uint64_t hash_code(uint64_t hash, const struct layout *layout, const void *code)
{
	hash = gmt_hash_word(hash, (uintptr_t)code);
	struct text file = text_of(layout, READ(void *, code, layout->file));
	struct text name = text_of(layout, READ(void *, code, layout->name));
	const char *lines = READ(char *, code, layout->lines);
	hash = gmt_hash_word(hash, READ(uint32_t, code, layout->first_line));
	hash = hash_ending(hash, file.data, file.length * file.width);
	hash = hash_ending(hash, name.data, name.length * name.width);
	return hash_ending(hash, lines + BYTES_DATA, READ(size_t, lines, OBJECT_LENGTH));
}

GMT_NOINLINE static uint64_t hash_frame(uint64_t hash, const struct layout *layout,
					const void *frame)
{
	const char *code = code_of(layout, frame);
	uint64_t position = layout->bytecode ? READ(uintptr_t, frame, layout->position)
					     : READ(uint32_t, frame, layout->position);
	return code ? gmt_hash_word(hash_code(hash, layout, code), position) : hash;
}

/* From 3.12 on, each code object has a serial number, until those run out. A shim has no code.
 * They come at no regular places, so a branch for them would often be guessed wrong. */
static inline uint32_t serial_of(const void *frame, int owner)
{
	static GMT_HOT_DATA uint32_t shims_code[CODE_VERSION / sizeof(uint32_t) + 1] = {
		[CODE_VERSION / sizeof(uint32_t)] = UINT32_MAX
	};
	uintptr_t code = READ(uintptr_t, frame, FRAME_CODE) & ~(uintptr_t)REFERENCE_TAGS;
	uintptr_t is_shim = -(uintptr_t)(READ(uint8_t, frame, owner) >= FIRST_SHIM_OWNER);
	code ^= (code ^ (uintptr_t)shims_code) & is_shim;
	return code ? READ(uint32_t, code, CODE_VERSION) : 0;
}

/* It runs for every tensor, so it decodes no more than it must. A frame that has not started yet
 * counts too, which at worst gives one stack two hashes. */
GMT_HOT static uint64_t hash_frames(void)
{
	struct cursor cursor = first_frame();
	const struct layout *layout = cursor.layout;
	const void *frame = cursor.next;
	uint64_t hash = 0;
	size_t left = GMT_MAX_LANGUAGE_DEPTH;
	if (frame && layout->minor < 12) {
		for (; frame && left--; frame = READ(void *, frame, layout->previous))
			hash = hash_frame(hash, layout, frame);
		return hash;
	}
	for (int owner = frame ? layout->owner : 0; frame && left--;
	     frame = READ(void *, frame, FRAME_PREVIOUS)) {
		uint64_t serial = serial_of(frame, owner);
		hash = GMT_SELDOM(!serial) ? hash_frame(hash, layout, frame)
					   : hash * FRAME_SPREAD + serial * VERSION_SPREAD +
						     READ(uintptr_t, frame, FRAME_POSITION);
	}
	return hash;
}

static uint32_t character_at(struct text text, size_t index)
{
	if (text.width == 1)
		return READ(uint8_t, text.data, index);
	return text.width == 2 ? READ(uint16_t, text.data, 2 * index)
			       : READ(uint32_t, text.data, 4 * index);
}

/* PyUnicode_AsUTF8 may allocate, which needs the GIL. */
static const char *copy_text(const struct layout *layout, const void *object,
			     char bytes[MAX_TEXT_BYTES])
{
	size_t used = 0;
	struct text text = text_of(layout, object);
	for (size_t i = 0; i < text.length && used + GMT_UTF8_MAX_BYTES < MAX_TEXT_BYTES; i++) {
		uint32_t point = character_at(text, i);
		/* How Python holds the bytes of a file name that are not UTF-8. */
		if (point >= 0xDC80 && point <= 0xDCFF)
			bytes[used++] = (char)(point - 0xDC00);
		else
			used += gmt_utf8_encode(point, bytes + used);
	}
	bytes[used] = '\0';
	return bytes;
}

static struct gmt_frame_record *frame_at(const struct cursor *cursor)
{
	char function[MAX_TEXT_BYTES];
	char file[MAX_TEXT_BYTES];
	const struct layout *layout = cursor->layout;
	int line = gmt_py.PyCode_Addr2Line(cursor->code, cursor->offset);
	return gmt_frame_of_language(
		copy_text(layout, READ(void *, cursor->code, layout->name), function),
		copy_text(layout, READ(void *, cursor->code, layout->file), file),
		line > 0 ? (uint32_t)line : 0);
}

static const void *receiver_of(const struct layout *layout, const void *frame, const void *code)
{
	if (READ(int, code, layout->argument_count) < 1)
		return NULL;
	uintptr_t reference = READ(uintptr_t, frame, layout->variables);
	const void *object = (const void *)(reference & ~(uintptr_t)REFERENCE_TAGS);
	/* A variable that an inner function uses is in a cell. */
	return object && READ(void *, object, OBJECT_TYPE) == gmt_py.PyCell_Type
		       ? READ(void *, object, CELL_CONTENTS)
		       : object;
}

void gmt_python_visit_calls(bool (*visit)(const struct gmt_python_call *call, void *data),
			    void *data)
{
	char function[MAX_TEXT_BYTES];
	char file[MAX_TEXT_BYTES];
	struct cursor cursor = first_frame();
	const struct layout *layout = cursor.layout;
	while (advance(&cursor)) {
		struct gmt_python_call call = {
			copy_text(layout, READ(void *, cursor.code, layout->name), function),
			copy_text(layout, READ(void *, cursor.code, layout->file), file),
			receiver_of(layout, cursor.frame, cursor.code),
		};
		if (!visit(&call, data))
			return;
	}
}

const char *gmt_python_class_name(const void *object)
{
	return READ(char *, READ(void *, object, OBJECT_TYPE), TYPE_NAME);
}

bool gmt_python_extends(const void *object, const char *class_name)
{
	const void *type = READ(void *, object, OBJECT_TYPE);
	while (type && strcmp(READ(char *, type, TYPE_NAME), class_name) != 0)
		type = READ(void *, type, TYPE_BASE);
	return type;
}

static size_t next_evaluation_loop(const struct gmt_native_stack *native, size_t from)
{
	while (from < native->depth &&
	       native->pcs[from] - 1 - (uintptr_t)gmt_py._PyEval_EvalFrameDefault >=
		       evaluation_loop_bytes)
		from++;
	return from;
}

/* Each native frame of the evaluation loop gives way to the Python frames that it is running, and
 * the last to all that are left. */
static void read_frames(struct gmt_raw_stack *raw)
{
	const struct gmt_native_stack *native = &raw->native;
	size_t loop = next_evaluation_loop(native, 0);
	bool has_frames = false;
	for (struct cursor cursor = first_frame(); advance(&cursor); has_frames = true) {
		gmt_raw_stack_add(raw, loop, frame_at(&cursor));
		size_t next = cursor.is_entry ? next_evaluation_loop(native, loop + 1) : loop;
		loop = next < native->depth ? next : loop;
	}
	for (size_t i = 0; has_frames && (i = next_evaluation_loop(native, i)) < native->depth; i++)
		raw->hidden[i] = true;
}

/* Free-threaded and reference-tracing builds lay every object out differently. The second kind
 * stopped doing so in 3.13, and later all builds came to export its symbol. */
static bool is_ordinary_build(long minor)
{
	return !gmt_dl_find(RTLD_DEFAULT, "_Py_DecRefShared") &&
	       (minor >= 13 || !gmt_dl_find(RTLD_DEFAULT, "_Py_ForgetReference"));
}

static bool init(void)
{
	if (!gmt_cpython_load() || !gmt_py.Py_IsInitialized())
		return false;
	present = true;

	evaluation_loop_bytes = gmt_code_at(gmt_py._PyEval_EvalFrameDefault).bytes;
	const char *version = gmt_py.Py_GetVersion();
	long minor = gmt_starts_with(version, "3.") ? strtol(version + 2, NULL, 10) : 0;
	for (size_t i = 0; i < GMT_LENGTH(layouts); i++)
		if (layouts[i].minor == minor && is_ordinary_build(minor))
			chosen_layout = layouts[i];
	if (chosen_layout.minor)
		known_layout = &chosen_layout;
	else
		gmt_note("this build of Python %.*s is not supported, so stacks are native only",
			 (int)strcspn(version, " "), version);
	return true;
}

/* It has begun to free its objects, and our exit callback may not have run. */
GMT_HOT static bool before_free(void)
{
	return !gmt_py.Py_IsInitialized();
}

const struct gmt_language gmt_python = {
	.name = "python",
	.init = init,
	.hash = hash_frames,
	.read = read_frames,
	.before_free = before_free,
	.counts_references = true,
	.keeps_errno = true,
};

bool gmt_python_is_present(void)
{
	return present;
}

bool gmt_python_is_known(void)
{
	return present && chosen_layout.minor;
}

bool gmt_python_is_running(void)
{
	return present && gmt_py.Py_IsInitialized();
}

void gmt_python_stop(void)
{
	known_layout = NULL;
	has_stopped = true;
}

bool gmt_python_can_be_entered(void)
{
	return !has_stopped && gmt_python_is_running();
}
