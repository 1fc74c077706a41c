tracer_sources += files(
  'exit.c',
  'first_use.c',
  'forks.c',
  'inquiry.c',
  'interpreter.c',
  'last_thread.c',
  'leftovers.c',
  'marks.c',
  'sanitizers.c',
  'signals.c',
  'state.c',
  'statics.c',
)
