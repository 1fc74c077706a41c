/* A preload that prints every request that a program makes of NVIDIA's kernel driver, for
 * tests/data/requests. One line each, after the call:
 *
 *     request NUMBER ARGUMENT PARAMETERS
 *
 * ARGUMENT and PARAMETERS are bytes in hexadecimal ("-" for none). */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ALLOCATE = 0x2B, FREE = 0x29, ALLOCATE_MEMORY = 0x27, HEAP = 0x4A, CONTROL = 0x2A };
enum { VIDEO_MEMORY = 0x40, HOST_MEMORY = 0x3E, DEVICE = 0x80, GET_UUID = 0x2080014a };

static void print_bytes(const unsigned char *bytes, size_t length)
{
	printf(length ? " " : " -");
	for (size_t i = 0; i < length; i++)
		printf("%02x", bytes[i]);
}

static size_t parameter_bytes(unsigned number, const uint32_t *words)
{
	if (number == CONTROL)
		return words[2] == GET_UUID ? 28 : 0;
	if (number != ALLOCATE)
		return 0;
	if (words[3] == DEVICE)
		return 4;
	return words[3] == VIDEO_MEMORY || words[3] == HOST_MEMORY ? 72 : 0;
}

static void print_request(unsigned long request, const uint32_t *words)
{
	unsigned number = _IOC_NR(request);
	size_t length = parameter_bytes(number, words);
	if (number != ALLOCATE && number != FREE && number != ALLOCATE_MEMORY && number != HEAP &&
	    !length)
		return;

	const unsigned char *parameters = NULL;
	if (length)
		memcpy(&parameters, &words[4], sizeof(parameters));
	flockfile(stdout);
	printf("request %lx", request);
	print_bytes((const unsigned char *)words, _IOC_SIZE(request));
	print_bytes(parameters, parameters ? length : 0);
	printf("\n");
	funlockfile(stdout);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);

	int result = (int)syscall(SYS_ioctl, fd, request, argument);
	if (result == 0 && _IOC_TYPE(request) == 'F' && argument)
		print_request(request, argument);
	return result;
}
