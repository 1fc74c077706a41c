#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

int gmt_file_make_folders(const char *path)
{
	char partial[PATH_MAX];
	if ((size_t)snprintf(partial, sizeof(partial), "%s/", path) >= sizeof(partial))
		return ENAMETOOLONG;
	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (access(partial, F_OK) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
			return errno;
		*slash = '/';
	}
	return 0;
}

static ssize_t read_up_to(int fd, char *buffer, size_t room)
{
	size_t done = 0;
	while (done < room) {
		ssize_t part = read(fd, buffer + done, room - done);
		if (part == 0)
			break;
		if (part < 0 && errno != EINTR)
			return -1;
		done += part < 0 ? 0 : (size_t)part;
	}
	return (ssize_t)done;
}

ssize_t gmt_file_read_start(const char *path, char *buffer, size_t size)
{
	buffer[0] = '\0';
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -1;
	ssize_t length = read_up_to(fd, buffer, size - 1);
	int saved_errno = errno;
	close(fd);
	errno = saved_errno;
	buffer[length < 0 ? 0 : length] = '\0';
	return length;
}

/* A pipe has no size, so the buffer doubles until the end is seen. Sets errno on failure. */
static char *read_all(struct gmt_arena *arena, int fd, size_t max_bytes, size_t *length)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return NULL;
	size_t room = S_ISREG(status.st_mode) ? (size_t)status.st_size + 1 : 4096;
	char *text = NULL;
	for (*length = 0; room <= max_bytes + 1; room = gmt_min(room * 2, max_bytes + 1)) {
		char *larger = gmt_arena_alloc(arena, room + 1, 1);
		if (!larger)
			return NULL;
		text = text ? memcpy(larger, text, *length) : larger;
		ssize_t part = read_up_to(fd, text + *length, room - *length);
		if (part < 0)
			return NULL;
		*length += (size_t)part;
		if (*length < room)
			return text;
		if (*length > max_bytes)
			break;
	}
	errno = EFBIG;
	return NULL;
}

char *gmt_file_read(struct gmt_arena *arena, const char *path, size_t max_bytes, size_t *length,
		    struct gmt_error *error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text = fd < 0 ? NULL : read_all(arena, fd, max_bytes, length);
	if (!text && errno == EFBIG)
		gmt_fail(error, "%s: larger than the limit of %s", path, gmt_size(max_bytes).text);
	else if (!text)
		gmt_fail(error, "%s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return text;
}

const char *gmt_file_absolute(struct gmt_arena *arena, const char *path)
{
	char here[PATH_MAX];
	if (path[0] == '/' || !getcwd(here, sizeof(here)))
		return gmt_arena_copy(arena, path);
	return gmt_arena_printf(arena, "%s/%s", here, path);
}
