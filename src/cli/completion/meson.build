# The command carries the scripts too, for installations that no shell looks into.
foreach shell, path : {
  'bash': 'bash-completion/completions/gpumemtrace',
  'fish': 'fish/vendor_completions.d/gpumemtrace.fish',
  'zsh': 'zsh/site-functions/_gpumemtrace',
}
  cli_sources += custom_target(shell + '_source',
    input: 'gpumemtrace.' + shell,
    output: shell + '_source.c',
    command: [find_program('../../../scripts/embed-text'), 'gmt_completion_' + shell, '@INPUT@', '@OUTPUT@'],
  )
  install_data('gpumemtrace.' + shell,
    rename: fs.name(path),
    install_dir: get_option('datadir') / (is_wheel ? 'share' : '') / fs.parent(path),
  )
endforeach
