#include "tracer/core/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "tracer/core/intern.h"
#include "tracer/core/thread.h"

static const char *notes[32];
static size_t note_count;

void gmt_note_locked(const char *text)
{
	for (size_t i = 0; i < note_count; i++)
		if (strcmp(notes[i], text) == 0)
			return;
	if (note_count < GMT_LENGTH(notes))
		notes[note_count++] = gmt_intern_text(text);
}

void gmt_note(const char *format, ...)
{
	char text[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	gmt_lock();
	gmt_note_locked(text);
	gmt_unlock();
}

void gmt_notes_export(struct gmt_arena *arena, struct gmt_snapshot *snapshot)
{
	if (GMT_RESERVE(arena, snapshot->notes, note_count))
		for (size_t i = 0; i < note_count; i++)
			snapshot->notes.items[snapshot->notes.count++].text = notes[i];
}
