#include "render/export/pickle.h"

/* As pickletools names them. */
enum opcode {
	APPENDS = 'e',
	BININT = 'J',
	BINUNICODE = 'X',
	EMPTY_DICT = '}',
	EMPTY_LIST = ']',
	LONG1 = 0x8A,
	LONG_BINGET = 'j',
	MARK = '(',
	MEMOIZE = 0x94,
	PROTO = 0x80,
	SETITEMS = 'u',
	STOP = '.',
	TUPLE2 = 0x86,
};

enum { PROTOCOL = 4 };

static void put_bytes(struct gmt_pickle *pickle, uint64_t number, size_t count)
{
	for (size_t i = 0; i < count; i++)
		gmt_out_bytes(pickle->out, &(char){ (char)(number >> 8 * i) }, 1);
}

static void put(struct gmt_pickle *pickle, enum opcode opcode)
{
	put_bytes(pickle, opcode, 1);
}

static void put_text(struct gmt_pickle *pickle, const char *text)
{
	if (!text)
		return;
	put(pickle, BINUNICODE);
	put_bytes(pickle, strlen(text), 4);
	gmt_out_raw(pickle->out, text);
}

void gmt_pickle_start(struct gmt_pickle *pickle, struct gmt_out *out)
{
	*pickle = (struct gmt_pickle){ .out = out };
	put(pickle, PROTO);
	put_bytes(pickle, PROTOCOL, 1);
}

void gmt_pickle_finish(struct gmt_pickle *pickle)
{
	put(pickle, STOP);
}

void gmt_pickle_open(struct gmt_pickle *pickle, const char *key, enum gmt_pickle_container kind)
{
	put_text(pickle, key);
	put(pickle, kind == GMT_PICKLE_DICT ? EMPTY_DICT : EMPTY_LIST);
	put(pickle, MARK);
}

void gmt_pickle_close(struct gmt_pickle *pickle, enum gmt_pickle_container kind)
{
	put(pickle, kind == GMT_PICKLE_DICT ? SETITEMS : APPENDS);
}

void gmt_pickle_text(struct gmt_pickle *pickle, const char *key, const char *text)
{
	put_text(pickle, key);
	put_text(pickle, text);
}

void gmt_pickle_number(struct gmt_pickle *pickle, const char *key, uint64_t number)
{
	size_t count = number > INT32_MAX ? 8 : 4;
	put_text(pickle, key);
	put(pickle, count == 8 ? LONG1 : BININT);
	if (count == 8)
		put_bytes(pickle, count, 1);
	put_bytes(pickle, gmt_min(number, INT64_MAX), count);
}

void gmt_pickle_pair(struct gmt_pickle *pickle, const char *key, uint64_t first, uint64_t second)
{
	gmt_pickle_number(pickle, key, first);
	gmt_pickle_number(pickle, NULL, second);
	put(pickle, TUPLE2);
}

uint32_t gmt_pickle_keep(struct gmt_pickle *pickle)
{
	put(pickle, MEMOIZE);
	return ++pickle->kept_count;
}

void gmt_pickle_repeat(struct gmt_pickle *pickle, const char *key, uint32_t ticket)
{
	put_text(pickle, key);
	put(pickle, LONG_BINGET);
	put_bytes(pickle, ticket - 1, 4);
}
