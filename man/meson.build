install_man('gpumemtrace.1', 'gpumemtrace-snapshot.5', 'libgpumemtrace.7')
