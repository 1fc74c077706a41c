source_include = include_directories('.')
source_args = [
  '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wformat=2',
] + cc.get_supported_arguments('-Wno-format-truncation')

if not cc.has_header('uthash.h')
  source_args += ['-isystem', subproject('uthash').get_variable('headers')]
endif

# libunwind is loaded privately, not linked. Without it libgcc unwinds. LLVM's has the same header.
with_libunwind = (host_machine.cpu_family() == 'x86_64' and
  cc.has_header_symbol('libunwind.h', 'UNW_TARGET'))
source_args += '-DGMT_WITH_LIBUNWIND=@0@'.format(with_libunwind.to_int())

# Before glibc 2.34 these parts of it are libraries of their own.
libc = [dependency('threads'), cc.find_library('dl', required: false)]

# Only the command links these.
found = {}
foreach name, version : {'jansson': '>= 2.11', 'libdw': [], 'zlib': []}
  found += {name: dependency(name, version: version, required: false)}
  if not found[name].found()
    error('''@0@ was not found. The wheel needs nothing, but a build from source needs one of:
  apt install gcc pkg-config libdw-dev libjansson-dev
  conda install -c conda-forge c-compiler pkg-config elfutils jansson liblzma-devel zlib'''.format(name))
  endif
endforeach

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
subdir('tracer')

common = static_library('common', common_sources,
  include_directories: source_include,
  c_args: source_args,
  gnu_symbol_visibility: 'hidden',
  dependencies: libc,
  pic: true,
)

offline = static_library('offline', offline_sources,
  include_directories: source_include,
  c_args: source_args,
  dependencies: [found['jansson'], found['zlib']],
  link_with: common,
)

# A tensor passes through dozens of small functions in several files.
whole_program = ['-flto=auto']
if not cc.links('int main(void) { return 0; }', args: whole_program, name: 'link-time optimisation')
  whole_program = []
endif

# A wide load must wait until the narrow stores before it have reached the cache.
tuning = cc.get_supported_arguments('-fno-plt', '-fno-tree-slp-vectorize')

# Hooks are called before our constructor and after our destructor, and C++ exceptions and thread
# cancellation pass through them.
tracer_library = shared_library('gpumemtrace', tracer_sources,
  include_directories: source_include,
  c_args: source_args + whole_program + tuning + ['-fasynchronous-unwind-tables'],
  gnu_symbol_visibility: 'hidden',
  dependencies: [cuda_headers, libc],
  link_with: common,
  link_args: whole_program + ['-Wl,-z,nodelete', '-Wl,-z,now',
    '-Wl,--version-script=' + meson.current_source_dir() / 'tracer/exports.map'],
  link_depends: 'tracer/exports.map',
  install: true,
  install_dir: dirs['lib'],
)

# The parts find each other by relative paths, so an installed tree can be moved.
from_dirs = {}
foreach name, ends : {
  'lib_from_bin': [dirs['bin'], dirs['lib']],
  'include_from_lib': [dirs['lib'], dirs['include']],
}
  from_dirs += {name: run_command('realpath', '-sm', '--relative-to',
    get_option('prefix') / ends[0], get_option('prefix') / ends[1], check: true).stdout().strip()}
endforeach

configure_file(input: 'gpumemtrace.pc.in', output: 'gpumemtrace.pc',
  configuration: from_dirs + {'version': meson.project_version()},
  install_dir: dirs['lib'] / 'pkgconfig',
)

# A C compiler may come without C++'s files, and then the system's libstdc++ has the demangler.
demangler = cc.find_library('supc++', static: true, required: false)
if not demangler.found()
  demangler = declare_dependency(link_args: '-l:libstdc++.so.6')
endif

command = executable('gpumemtrace', cli_sources,
  include_directories: source_include,
  c_args: source_args + [
    '-DGMT_VERSION="@0@"'.format(meson.project_version()),
    '-DGMT_LIBDIR_FROM_BINDIR="@0@"'.format(from_dirs['lib_from_bin']),
  ],
  dependencies: [found['libdw'], demangler, libc],
  link_with: offline,
  install: true,
  install_dir: dirs['bin'],
)
