source_include = include_directories('.')
source_args = [
  '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wformat=2',
] + cc.get_supported_arguments('-Wno-format-truncation')

# The library links neither of these: uthash is headers, and libunwind is loaded privately.
cc.has_header('uthash.h', required: true)
cc.has_header('libunwind.h', required: true)

# Each folder adds its files to these.
common_sources = []  # what the library and the command share; it needs libc alone
offline_sources = [] # the rest of the command, apart from its front end
tracer_sources = []
cli_sources = []
subdir('analysis')
subdir('base')
subdir('cli')
subdir('model')
subdir('python')
subdir('render')
subdir('tracer/core')
subdir('tracer/dump')
subdir('tracer/hooks')
subdir('tracer/ledger')
subdir('tracer/life')
subdir('tracer/pools')
subdir('tracer/stacks')

common = static_library('common', common_sources,
  include_directories: source_include,
  c_args: source_args,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

offline = static_library('offline', offline_sources,
  include_directories: source_include,
  c_args: source_args,
  dependencies: [dependency('jansson', version: '>= 2.11'), dependency('zlib')],
  link_with: common,
)

# Hooks are called before our constructor and after our destructor, and C++ exceptions and thread
# cancellation pass through them.
tracer_library = shared_library('gpumemtrace', tracer_sources,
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
