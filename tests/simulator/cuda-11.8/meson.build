# An older driver has to lack the newer symbols, so it is a library of its own.
shared_library('cuda', c_args: '-DSIM_DRIVER_VERSION=11080', kwargs: sim_driver_settings)
