tracer_sources += files(
  'exit.c',
  'interpreter.c',
  'marks.c',
  'signals.c',
  'state.c',
  'statics.c',
)
