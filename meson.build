project('gpumemtrace', 'c',
  version: '0.1.0',
  license: 'MIT',
  subproject_dir: 'src/subprojects',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'cpp_std=gnu++17', 'warning_level=2', 'buildtype=debugoptimized'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('gpumemtrace supports Linux on x86-64 and aarch64 only')
endif

cc = meson.get_compiler('c')
fs = import('fs')

criterion = dependency('criterion', required: get_option('tests'))
with_tests = criterion.found() and add_languages('cpp', native: false, required: get_option('tests'))
with_simulator = with_tests or (get_option('simulator') and add_languages('cpp', native: false))
add_project_arguments('-D_GNU_SOURCE', language: with_simulator ? ['c', 'cpp'] : ['c'])

# A wheel keeps what is installed inside its package, in the same layout.
is_wheel = get_option('wheel')
python = is_wheel ? [import('python').find_installation()] : []
package_dir = is_wheel ? python[0].get_install_dir(pure: false) / 'gpumemtrace' : ''
dirs = {}
foreach name : ['bin', 'lib', 'include']
  dirs += {name: is_wheel ? package_dir / name : get_option(name + 'dir')}
endforeach

# Only cuda.h is needed, and nothing of CUDA is linked.
cuda_include = get_option('nvidia_include')
if cuda_include == ''
  cuda_include = run_command('scripts/find-cuda-headers', is_wheel ? python[0].full_path() : [],
    check: false).stdout().strip()
endif
if not fs.exists(cuda_include / 'cuda.h')
  error('cuda.h was not found. Run scripts/setup, which fetches it, or pass -Dnvidia_include=DIR.')
endif
cuda_headers = declare_dependency(
  compile_args: cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include],
)

public_include = include_directories('include')
install_data('include/gpumemtrace.h', install_dir: dirs['include'])

subdir('src')
if is_wheel
  # A wheel has no place of its own for manual pages, but its data goes into the prefix.
  foreach page : run_command('find', 'man', '-name', '*.[1-9]', check: true).stdout().split()
    section = 'man' + page.split('.')[-1]
    install_data(page, install_dir: get_option('datadir') / 'share' / 'man' / section)
  endforeach
else
  subdir('man')
endif
suites = with_simulator ? ['simulator', 'integration', 'packaging'] : []
suites += with_tests ? ['unit', 'languages', 'formats', 'harmless', 'fuzz', 'terminal', 'benchmarks'] : []
foreach suite : suites
  if fs.exists('tests' / suite / 'meson.build')
    subdir('tests' / suite)
  endif
endforeach
