/* Preloaded ahead of the library, it lets one process send its tensors to the hook or past it. */
#include <stddef.h>
#include <stdint.h>

typedef void report_fn(void *address, int64_t bytes, size_t allocated, size_t reserved,
		       uint16_t device);

report_fn *switch_target;

report_fn report_usage __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_usage(void *address, int64_t bytes, size_t allocated, size_t reserved, uint16_t device)
{
	if (switch_target)
		switch_target(address, bytes, allocated, reserved, device);
}
