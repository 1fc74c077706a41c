# The search for holders travels inside the library, so that the .so alone is enough.
holders_text = custom_target('holders_text',
  input: files(
    'holders/arrays.py',
    'holders/blocks.py',
    'holders/census.py',
    'holders/edges.py',
    'holders/frames.py',
    'holders/garbage.py',
    'holders/limits.py',
    'holders/models.py',
    'holders/naming.py',
    'holders/objects.py',
    'holders/paths.py',
    'holders/remains.py',
    'holders/search.py',
    'holders/sightings.py',
    'holders/step.py',
    'holders/table.py',
    'holders/tensors.py',
    'holders/turns.py',
    'holders/walk.py',
  ),
  output: 'holders.py',
  command: [find_program('../../scripts/join-modules'), '@OUTPUT@', '@INPUT@'],
)
tracer_sources += custom_target('holders_source',
  input: holders_text,
  output: 'holders_source.c',
  command: [find_program('../../scripts/embed-text'), 'gmt_holders_source', '@INPUT@', '@OUTPUT@'],
)

foreach name : ['numba_queue', 'torch_private_pools']
  tracer_sources += custom_target(name + '_source',
    input: name + '.py',
    output: name + '_source.c',
    command: [find_program('../../scripts/embed-text'), 'gmt_@0@_source'.format(name), '@INPUT@', '@OUTPUT@'],
  )
endforeach

if is_wheel
  install_subdir('gpumemtrace', install_dir: package_dir, strip_directory: true,
    exclude_directories: ['__pycache__', '_holders'], exclude_files: '_holders')
  # In the source tree this is a symbolic link, which a wheel cannot hold.
  install_subdir('holders', install_dir: package_dir / '_holders', strip_directory: true,
    exclude_directories: '__pycache__')
endif
