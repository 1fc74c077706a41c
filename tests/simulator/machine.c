#include "machine.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CAPACITY_MIB = 80 << 10, IDLE_MIB = 9 };

unsigned long sim_setting(const char *variable, unsigned long fallback)
{
	const char *text = getenv(variable);
	return text && *text ? strtoul(text, NULL, 10) : fallback;
}

bool sim_setting_is(const char *variable, const char *value)
{
	const char *text = getenv(variable);
	return text && strcmp(text, value) == 0;
}

unsigned sim_machine_gpu_count(void)
{
	unsigned long count = sim_setting("SIMGPU_COUNT", 1);
	return count < SIM_MAX_GPUS ? (unsigned)count : SIM_MAX_GPUS;
}

uint64_t sim_machine_capacity_bytes(void)
{
	return sim_setting("SIMGPU_CAPACITY_MIB", DEFAULT_CAPACITY_MIB) * SIM_MIB;
}

void sim_machine_uuid(unsigned index, unsigned char uuid[SIM_UUID_BYTES])
{
	memset(uuid, 0, SIM_UUID_BYTES);
	uuid[0] = 0x51;
	uuid[1] = 0xAD;
	uuid[SIM_UUID_BYTES - 1] = (unsigned char)index;
}

size_t sim_machine_neighbours(struct sim_neighbour neighbours[SIM_MAX_NEIGHBOURS])
{
	size_t count = 0;
	char *text = getenv("SIMGPU_NEIGHBOURS");
	while (text && *text && count < SIM_MAX_NEIGHBOURS) {
		neighbours[count].pid = (unsigned)strtoul(text, &text, 10);
		if (*text != ':')
			break;
		neighbours[count++].bytes = strtoul(text + 1, &text, 10) * SIM_MIB;
		text += *text == ',';
	}
	return count;
}

uint64_t sim_machine_foreign_bytes(void)
{
	struct sim_neighbour neighbours[SIM_MAX_NEIGHBOURS];
	uint64_t bytes = IDLE_MIB * SIM_MIB;
	for (size_t i = sim_machine_neighbours(neighbours); i-- > 0;)
		bytes += neighbours[i].bytes;
	return bytes;
}
