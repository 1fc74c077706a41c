# The programs that the integration tests trace. pytest runs the tests themselves.

# The tests look for source lines, and for frames that an optimizer would fold away.
program_options = ['debug=true', 'optimization=0', 'cpp_std=c++17']
program_settings = {
  'include_directories': [simulator_include, public_include],
  'dependencies': [cuda_headers, sim_system],
  'override_options': program_options,
}

program_support = static_library('support', 'programs/support.c', kwargs: program_settings)

foreach kind, runtime : {'shared': sim_runtime, 'static': sim_runtime_static}
  foreach name, source : {'runtime_user': 'runtime_user.c', 'objects': 'objects.cpp'}
    executable(
      name + '-' + kind,
      'programs' / source,
      link_with: [program_support, runtime],
      kwargs: program_settings,
    )
  endforeach
endforeach

foreach kind, flags : {'legacy': [], 'per_thread': ['-DCUDA_API_PER_THREAD_DEFAULT_STREAM']}
  executable(
    'driver_user-' + kind,
    'programs/driver_user.c',
    c_args: flags,
    link_with: [program_support, sim_driver],
    kwargs: program_settings,
  )
endforeach

executable('arrays', 'programs/arrays.c', link_with: [program_support, sim_driver],
  export_dynamic: true, kwargs: program_settings)

executable('host', 'programs/host.c', link_with: program_support, kwargs: program_settings)

# Optimized, so that only the unwind tables can get past their frames.
foreach plugin : [
  ['large', '65536', '2', sim_runtime],
  ['small', '256', '4', sim_runtime],
  ['older', '256', '6', sim_runtime_12],
]
  shared_module(
    'plugin-' + plugin[0],
    'programs/plugin.c',
    c_args: ['-DWORKER=work_' + plugin[0], '-DFRAME_BYTES=' + plugin[1], '-DBUFFER_MIB=' + plugin[2]],
    link_with: plugin[3],
    name_prefix: '',
    kwargs: program_settings + {'override_options': ['debug=true', 'optimization=2']},
  )
endforeach

shared_module(
  'unwinding_plugin',
  'programs/unwinding_plugin.cpp',
  link_with: sim_runtime,
  name_prefix: '',
  kwargs: program_settings,
)

marks_as_cpp = configure_file(input: 'programs/marks.c', output: 'marks.cpp', copy: true)
foreach kind, variant : {
  'c': ['programs/marks.c', '-fPIE', '-pie'],
  'fixed': ['programs/marks.c', '-fno-pie', '-no-pie'],
  'cpp': [marks_as_cpp, '-fPIE', '-pie'],
}
  executable(
    'marks-' + kind,
    variant[0],
    c_args: [variant[1], '-iquote', meson.current_source_dir() / 'programs'],
    cpp_args: [variant[1], '-iquote', meson.current_source_dir() / 'programs'],
    link_args: variant[2],
    link_with: [program_support, sim_runtime],
    kwargs: program_settings,
  )
endforeach
