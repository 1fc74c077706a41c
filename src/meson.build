source_include = include_directories('.')
source_args = [
  '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wformat=2',
] + cc.get_supported_arguments('-Wno-format-truncation')

# The library links neither of these: uthash is headers, and libunwind is loaded privately.
cc.has_header('uthash.h', required: true)
cc.has_header('libunwind.h', required: true)

# What the library and the command share. It needs libc alone.
common_sources = files(
  'analysis/baseline.c',
  'analysis/blame.c',
  'analysis/breakdown.c',
  'analysis/diff.c',
  'analysis/findings.c',
  'analysis/fixes.c',
  'analysis/gate.c',
  'analysis/growth.c',
  'analysis/job.c',
  'analysis/leaks.c',
  'analysis/suppress.c',
  'base/arena.c',
  'base/file.c',
  'base/json.c',
  'base/log.c',
  'base/map.c',
  'base/options.c',
  'base/out.c',
  'base/units.c',
  'base/utf8.c',
  'model/schema.c',
  'model/snapshot.c',
  'model/writer.c',
  'render/text.c',
  'render/text_buffers.c',
  'render/text_findings.c',
  'render/text_job.c',
  'render/text_memory.c',
)

# The rest of what the command is made of, apart from its front end.
offline_sources = files(
  'model/reader.c',
  'render/diff.c',
  'render/github.c',
  'render/json.c',
  'render/junit.c',
)

tracer_sources = files(
  'tracer/core/heap.c',
  'tracer/core/identity.c',
  'tracer/core/memo.c',
  'tracer/core/notes.c',
  'tracer/core/probe.c',
  'tracer/core/settings.c',
  'tracer/core/symbols.c',
  'tracer/core/table.c',
  'tracer/core/thread.c',
  'tracer/dump/collect.c',
  'tracer/dump/command.c',
  'tracer/dump/examine.c',
  'tracer/dump/holders.c',
  'tracer/dump/names.c',
  'tracer/dump/publish.c',
  'tracer/dump/reserve.c',
  'tracer/dump/service.c',
  'tracer/dump/triggers.c',
  'tracer/hooks/arrays.c',
  'tracer/hooks/attribution.c',
  'tracer/hooks/call.c',
  'tracer/hooks/contexts.c',
  'tracer/hooks/driver.c',
  'tracer/hooks/estimate.c',
  'tracer/hooks/graphs.c',
  'tracer/hooks/kernel.c',
  'tracer/hooks/loader.c',
  'tracer/hooks/memory.c',
  'tracer/hooks/nvml.c',
  'tracer/hooks/requests.c',
  'tracer/hooks/runtime.c',
  'tracer/hooks/table.c',
  'tracer/hooks/trampoline.S',
  'tracer/hooks/virtual.c',
  'tracer/hooks/work.c',
  'tracer/ledger/accounts.c',
  'tracer/ledger/blocks.c',
  'tracer/ledger/gpus.c',
  'tracer/ledger/history.c',
  'tracer/ledger/incidents.c',
  'tracer/ledger/objects.c',
  'tracer/life/exit.c',
  'tracer/life/interpreter.c',
  'tracer/life/marks.c',
  'tracer/life/signals.c',
  'tracer/life/state.c',
  'tracer/life/statics.c',
  'tracer/pools/adapter.c',
  'tracer/pools/torch.c',
  'tracer/stacks/classify.c',
  'tracer/stacks/elf.c',
  'tracer/stacks/modules.c',
  'tracer/stacks/native.c',
  'tracer/stacks/origin.c',
  'tracer/stacks/python.c',
  'tracer/stacks/tree.c',
  'tracer/stacks/unwind.c',
)

cli_sources = files(
  'cli/arguments.c',
  'cli/check.c',
  'cli/debuginfo.c',
  'cli/diff.c',
  'cli/dump.c',
  'cli/inputs.c',
  'cli/jobs.c',
  'cli/launch.c',
  'cli/main.c',
  'cli/naming.c',
  'cli/report.c',
  'cli/run.c',
)

common = static_library('common', common_sources,
  include_directories: source_include,
  c_args: source_args,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

offline = static_library('offline', offline_sources,
  include_directories: source_include,
  c_args: source_args,
  dependencies: dependency('jansson', version: '>= 2.11'),
  link_with: common,
)

# The search for holders travels inside the library, so that the .so alone is enough.
holders_text = custom_target('holders_text',
  input: files(
    'python/holders/arrays.py',
    'python/holders/edges.py',
    'python/holders/frames.py',
    'python/holders/garbage.py',
    'python/holders/objects.py',
    'python/holders/search.py',
    'python/holders/tensors.py',
    'python/holders/verdicts.py',
  ),
  output: 'holders.py',
  command: [find_program('../scripts/join-modules'), '@OUTPUT@', '@INPUT@'],
)
holders_source = custom_target('holders_source',
  input: holders_text,
  output: 'holders_source.c',
  command: [find_program('../scripts/embed-text'), 'gmt_holders_source', '@INPUT@', '@OUTPUT@'],
)

# Hooks are called before our constructor and after our destructor, and C++ exceptions and thread
# cancellation pass through them.
tracer_library = shared_library('gpumemtrace', tracer_sources, holders_source,
  include_directories: source_include,
  c_args: source_args + ['-fasynchronous-unwind-tables'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [cuda_headers, dependency('threads'), cc.find_library('dl', required: false)],
  link_with: common,
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  install: true,
)

libdir_from_bindir = run_command('realpath', '-sm', '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'), check: true).stdout().strip()

command = executable('gpumemtrace', cli_sources,
  include_directories: source_include,
  c_args: source_args + [
    '-DGMT_VERSION="@0@"'.format(meson.project_version()),
    '-DGMT_LIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  ],
  # libstdc++ is there for its demangler.
  dependencies: [dependency('libdw'), cc.find_library('stdc++')],
  link_with: offline,
  install: true,
)
