project('gpumemtrace', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'cpp_std=gnu++17', 'warning_level=2', 'buildtype=debugoptimized'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('gpumemtrace supports Linux on x86-64 only')
endif

cc = meson.get_compiler('c')
fs = import('fs')

criterion = dependency('criterion', required: get_option('tests'))
with_tests = criterion.found() and add_languages('cpp', native: false, required: get_option('tests'))
add_project_arguments('-D_GNU_SOURCE', language: with_tests ? ['c', 'cpp'] : ['c'])

# Only cuda.h is needed, and nothing of CUDA is linked.
cuda_include = get_option('nvidia_include')
if cuda_include == ''
  cuda_include = run_command('scripts/find-cuda-headers', check: false).stdout().strip()
endif
if not fs.exists(cuda_include / 'cuda.h')
  error('cuda.h was not found. Run scripts/setup, which fetches it, or pass -Dnvidia_include=DIR.')
endif
cuda_headers = declare_dependency(
  compile_args: cuda_include == '/usr/include' ? [] : ['-isystem', cuda_include],
)

public_include = include_directories('include')
install_headers('include/gpumemtrace.h')

subdir('src')
subdir('man')
if with_tests
  subdir('tests/simulator')
  foreach suite : ['unit', 'integration', 'languages', 'formats', 'harmless', 'fuzz', 'terminal', 'benchmarks']
    if fs.exists('tests' / suite / 'meson.build')
      subdir('tests' / suite)
    endif
  endforeach
endif
