/* What the library forwards each tensor to. Like libtorch's when no profiler is on, it is idle. */
void report_usage(void) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_usage(void)
{
}
