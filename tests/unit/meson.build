unit_tests = files(
  'test_sites.c',
  'test_arena.c',
  'test_blame.c',
  'test_blocks.c',
  'test_copies.c',
  'test_growth.c',
  'test_growth_healthy.c',
  'test_growth_leaks.c',
  'test_prediction.c',
  'test_history.c',
  'test_journal.c',
  'test_json.c',
  'test_objects.c',
  'test_options.c',
  'test_out.c',
  'test_reader.c',
  'test_recordings.c',
  'test_requests.c',
  'test_schedule.c',
  'test_segments.c',
  'test_snapshot.c',
  'test_sort.c',
  'test_tsc.c',
  'test_suppress.c',
  'test_units.c',
  'test_utf8.c',
)

unit_support = files(
  'support/program.c',
  'support/random.c',
  'support/stacks.c',
  'support/text.c',
)

# The library exports only its hooks, so the parts of it that are tested are compiled in.
unit_tracer_sources = files(
  '../../src/tracer/core/heap.c',
  '../../src/tracer/core/intern.c',
  '../../src/tracer/core/table.c',
  '../../src/tracer/core/thread.c',
  '../../src/tracer/dump/schedule.c',
  '../../src/tracer/hooks/requests.c',
  '../../src/tracer/ledger/sites.c',
  '../../src/tracer/ledger/blocks.c',
  '../../src/tracer/core/clock.c',
  '../../src/tracer/ledger/gpus.c',
  '../../src/tracer/ledger/history.c',
  '../../src/tracer/ledger/journal.c',
  '../../src/tracer/ledger/objects.c',
  '../../src/tracer/ledger/segments.c',
  '../../src/tracer/ledger/tsc.c',
  '../../src/tracer/ledger/use.c',
  '../../src/tracer/stacks/prediction.c',
  '../../src/tracer/stacks/tag.c',
)

unit = executable('unit', unit_tests, unit_support, unit_tracer_sources,
  include_directories: source_include,
  c_args: '-DDATA_FOLDER="@0@"'.format(meson.project_source_root() / 'tests/data'),
  dependencies: [criterion, dependency('jansson'), dependency('threads'), cc.find_library('m')],
  link_with: offline,
)

test('unit', unit,
  env: {'UBSAN_OPTIONS': 'halt_on_error=1:abort_on_error=1:print_stacktrace=1'},
  timeout: 600,
)
