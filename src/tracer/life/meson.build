tracer_sources += files(
  'exit.c',
  'forks.c',
  'interpreter.c',
  'last_thread.c',
  'marks.c',
  'sanitizers.c',
  'signals.c',
  'state.c',
  'statics.c',
)
