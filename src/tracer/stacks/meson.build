tracer_sources += files(
  'classify.c',
  'elf.c',
  'modules.c',
  'native.c',
  'origin.c',
  'python.c',
  'tree.c',
  'unwind.c',
)
