#pragma once

/* Defines a function that succeeds, whatever its arguments. */
#define SIM_DOES_NOTHING(name) \
	int name(void); \
	int name(void) \
	{ \
		return 0; \
	}
