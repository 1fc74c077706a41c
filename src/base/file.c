#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

int gmt_file_open(const char *path, int flags, mode_t mode)
{
	return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

int gmt_file_close(int fd)
{
	return (int)syscall(SYS_close, fd);
}

/* Whoever owns the folder that a link is in decides what is there anyway. On the way to our folder,
 * colleagues' links are usual, and only a place where anyone may write is suspect. */
static bool is_trusted(char *path, const struct stat *link, bool is_last)
{
	struct stat around;
	char *name = (char *)gmt_basename(path);
	char first = *name;
	*name = '\0';
	bool is_known = stat(name == path ? "." : path, &around) == 0;
	*name = first;
	return link->st_uid == geteuid() || link->st_uid == 0 ||
	       (is_known &&
		(link->st_uid == around.st_uid || (!is_last && !(around.st_mode & S_IWOTH))));
}

static int make_folder(char *path, bool is_last)
{
	struct stat status;
	if (lstat(path, &status) != 0) {
		if (mkdir(path, 0775) == 0)
			return 0;
		if (errno != EEXIST || lstat(path, &status) != 0)
			return errno;
	}
	return S_ISLNK(status.st_mode) && !is_trusted(path, &status, is_last) ? GMT_FOREIGN_LINK
									      : 0;
}

int gmt_file_make_folders(const char *path)
{
	char partial[PATH_MAX];
	if (!*path)
		return ENOENT;
	if ((size_t)snprintf(partial, sizeof(partial), "%s/", path) >= sizeof(partial))
		return ENAMETOOLONG;
	int error = 0;
	for (char *slash = strchr(partial + 1, '/'); slash && !error;
	     slash = strchr(slash + 1, '/')) {
		bool is_last = !slash[strspn(slash, "/.")];
		*slash = '\0';
		error = make_folder(partial, is_last);
		*slash = '/';
	}
	return error;
}

const char *gmt_file_reason(int error)
{
	return error == GMT_FOREIGN_LINK ? "it is reached through another user's symbolic link"
					 : strerror(error);
}

static ssize_t read_up_to(int fd, char *buffer, size_t room)
{
	size_t done = 0;
	while (done < room) {
		ssize_t part = syscall(SYS_read, fd, buffer + done, room - done);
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
	int fd = gmt_file_open(path, O_RDONLY | O_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	ssize_t length = read_up_to(fd, buffer, size - 1);
	int saved_errno = errno;
	gmt_file_close(fd);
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
	int fd = gmt_file_open(path, O_RDONLY, 0);
	char *text = fd < 0 ? NULL : read_all(arena, fd, max_bytes, length);
	if (!text && errno == EFBIG)
		gmt_fail(error, "%s: larger than the limit of %s", path, gmt_size(max_bytes).text);
	else if (!text)
		gmt_fail(error, "%s: %s", path, strerror(errno));
	if (fd >= 0)
		gmt_file_close(fd);
	return text;
}

const char *gmt_file_absolute(struct gmt_arena *arena, const char *path)
{
	char here[PATH_MAX];
	if (path[0] == '/' || !getcwd(here, sizeof(here)))
		return gmt_arena_copy(arena, path);
	return gmt_arena_printf(arena, "%s/%s", here, path);
}
