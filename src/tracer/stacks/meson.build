tracer_sources += files(
  'classify.c',
  'draft.c',
  'elf.c',
  'language.c',
  'libunwind.c',
  'modules.c',
  'native.c',
  'origin.c',
  'python.c',
  'tree.c',
  'unwind.c',
)
