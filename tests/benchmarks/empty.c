/* A preload that does nothing: the yardstick for start-up. */
int gmt_benchmark_empty;
