// Everything here breaks if another unwinder takes the place of libgcc's.
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <stdexcept>

#include "runtime/runtime.h"
#include "support.h"

namespace
{

struct Witness {
	long *destroyed;

	explicit Witness(long *counter) : destroyed(counter)
	{
	}

	~Witness()
	{
		++*destroyed;
	}
};

void *waitForCancel(void *destroyed)
{
	Witness witness{ static_cast<long *>(destroyed) };
	for (;;)
		pause();
}

void *exitEarly(void *destroyed)
{
	Witness witness{ static_cast<long *>(destroyed) };
	pthread_exit(nullptr);
}

long runThread(void *(*body)(void *), bool cancel)
{
	long destroyed = 0;
	pthread_t thread;
	if (pthread_create(&thread, nullptr, body, &destroyed) != 0)
		return -1;
	if (cancel)
		pthread_cancel(thread);
	pthread_join(thread, nullptr);
	return destroyed;
}

} // namespace

extern "C" {

long allocate()
{
	void *buffer = nullptr;
	return cudaMalloc(&buffer, 2 * MIB); // @allocated
}

long throws()
{
	long destroyed = 0;
	try {
		Witness witness{ &destroyed };
		throw std::runtime_error("thrown");
	} catch (const std::runtime_error &) {
		return destroyed;
	}
}

long throws_in_call_once()
{
	std::once_flag once;
	try {
		std::call_once(once, [] { throw std::runtime_error("thrown"); });
	} catch (const std::runtime_error &) {
		return 1;
	}
	return 0;
}

long cancels_thread()
{
	return runThread(waitForCancel, true);
}

long exits_thread()
{
	return runThread(exitEarly, false);
}
}
