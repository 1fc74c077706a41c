/* Whether a preload would reach a program, judged from its files and its command line. */
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "analysis/common/blame.h"
#include "base/file.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/shell.h"

enum { MAX_SCRIPT_BYTES = 1 << 16, MAX_INTERPRETERS = 4 };

struct program_file {
	bool is_elf;
	unsigned machine;
	unsigned word_class;
	const char *loader; /* NULL if it is static */
	bool has_lines;
};

static bool has_section(Elf *elf, const char *wanted)
{
	size_t names;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    gmt_same_text(elf_strptr(elf, names, header.sh_name), wanted))
			return true;
	return false;
}

static struct program_file read_binary(struct gmt_arena *arena, const char *path)
{
	struct program_file binary = { 0 };
	GElf_Ehdr header;
	GElf_Phdr segment;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return binary;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf && gelf_getehdr(elf, &header)) {
		binary = (struct program_file){ .is_elf = true,
						.machine = header.e_machine,
						.word_class = header.e_ident[EI_CLASS] };
		binary.has_lines =
			has_section(elf, ".debug_line") || has_section(elf, ".gnu_debuglink");
		for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++) {
			char loader[256] = "";
			if (segment.p_type == PT_INTERP &&
			    pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) > 0)
				binary.loader = gmt_arena_copy(arena, loader);
		}
	}
	elf_end(elf);
	close(fd);
	return binary;
}

/* The loader then takes preloads only from the system's own folders. */
static const char *privilege_of(const char *path)
{
	struct stat status;
	struct statvfs disk;
	if (stat(path, &status) != 0 || (statvfs(path, &disk) == 0 && disk.f_flag & ST_NOSUID))
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "is setuid";
	if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
		return "is setgid";
	return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0
		       ? "has file capabilities"
		       : NULL;
}

static const char *architecture_of(const struct program_file *binary)
{
	if (binary->word_class == ELFCLASS32)
		return "a 32-bit machine";
	if (binary->machine == EM_X86_64)
		return "x86-64";
	return binary->machine == EM_AARCH64 ? "aarch64" : "another architecture";
}

bool gmt_checkup_binary(struct gmt_checkup *checkup, enum gmt_health health, const char *path,
			const char *name)
{
	struct program_file binary = read_binary(checkup->arena, path);
	struct program_file own = read_binary(checkup->arena, "/proc/self/exe");
	const char *privilege = privilege_of(path);
	if (!privilege && !binary.is_elf)
		return false;
	if (privilege)
		gmt_checkup_say(
			checkup, health, "program",
			"%s %s, so the loader ignores LD_PRELOAD and keeps it from its children. Trace a copy without that, or have it start gpumemtrace run.",
			name, privilege);
	else if (own.is_elf &&
		 (binary.machine != own.machine || binary.word_class != own.word_class))
		gmt_checkup_say(checkup, health, "program",
				"%s is built for %s, and this gpumemtrace for %s", name,
				architecture_of(&binary), architecture_of(&own));
	else if (!binary.loader && !gmt_starts_with(gmt_basename(name), "ld-"))
		gmt_checkup_say(
			checkup, checkup->may_launch ? GMT_HEALTH_WARNING : health, "program",
			"%s is statically linked, so only its children can be traced. If it uses the GPU itself, link it without -static; a static CUDA runtime is fine.",
			name);
	else if (gmt_contains(binary.loader, "ld-musl"))
		gmt_checkup_say(checkup, health, "program",
				"%s is built for musl, and the library for glibc", name);
	else
		return false;
	return true;
}

static bool is_executable(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *gmt_checkup_find_program(struct gmt_arena *arena, const char *name)
{
	const char *folder = getenv("PATH");
	if (strchr(name, '/'))
		return is_executable(name) ? name : NULL;
	for (folder = folder ? folder : "/bin:/usr/bin";; folder += strcspn(folder, ":") + 1) {
		int length = (int)strcspn(folder, ":");
		const char *path = gmt_arena_printf(arena, "%.*s/%s", length ? length : 1,
						    length ? folder : ".", name);
		if (is_executable(path))
			return path;
		if (!folder[length])
			return NULL;
	}
}

static bool is_python(const char *name)
{
	const char *base = gmt_basename(name);
	size_t stem = gmt_starts_with(base, "pypy") ? strlen("pypy") : strlen("python");
	return (gmt_starts_with(base, "python") || gmt_starts_with(base, "pypy")) &&
	       !base[stem + strspn(base + stem, "0123456789.td")];
}

static bool is_shell(const char *name)
{
	static const char *const shells[] = { "sh", "bash", "dash", "zsh", "ksh" };
	for (size_t i = 0; i < GMT_LENGTH(shells); i++)
		if (strcmp(gmt_basename(name), shells[i]) == 0)
			return true;
	return false;
}

/* "python3" for "#!/usr/bin/env -S python3 -u". */
static const char *interpreter_of(struct gmt_arena *arena, const char *text)
{
	const char *word = NULL;
	for (const char *at = text + 2; *(at += strspn(at, " \t")) && *at != '\n';
	     at += strcspn(at, " \t\n")) {
		word = gmt_arena_printf(arena, "%.*s", (int)strcspn(at, " \t\n"), at);
		if (word[0] != '-' && !strchr(word, '=') && strcmp(gmt_basename(word), "env") != 0)
			break;
	}
	return word;
}

/* Returns NULL for what is not a regular file. */
static char *read_start(struct gmt_arena *arena, const char *path)
{
	struct stat status;
	char *text = gmt_arena_alloc(arena, MAX_SCRIPT_BYTES, 1);
	return text && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
			       gmt_file_read_start(path, text, MAX_SCRIPT_BYTES) >= 0
		       ? text
		       : NULL;
}

static void check_python(struct gmt_checkup *checkup, const char *path)
{
	gmt_checkup_python(checkup, path);
	gmt_checkup_packages(checkup, path);
}

static void check_file(struct gmt_checkup *checkup, enum gmt_health health, const char *path,
		       size_t depth)
{
	char *text = read_start(checkup->arena, path);
	const char *interpreter =
		gmt_starts_with(text, "#!") ? interpreter_of(checkup->arena, text) : NULL;
	const char *found =
		interpreter ? gmt_checkup_find_program(checkup->arena, interpreter) : NULL;
	if (interpreter && !is_shell(interpreter))
		text[strcspn(text, "\n")] = '\0';
	if (interpreter)
		gmt_shell_check_script(checkup, path, text);
	if (!interpreter && gmt_checkup_binary(checkup, health, path, path))
		return;

	if (is_python(path) && !checkup->is_aside)
		check_python(checkup, path);
	else if (interpreter && !found)
		gmt_checkup_say(checkup, health, "program", "%s needs %s, which is not there", path,
				interpreter);
	else if (interpreter && depth < MAX_INTERPRETERS)
		check_file(checkup, health, found, depth + 1);
	else if (!read_binary(checkup->arena, path).is_elf)
		gmt_checkup_say(checkup, GMT_HEALTH_NOTE, "program",
				"%s cannot be read as a binary or a script", path);
	else if (!depth && !gmt_blame_is_installed(path) && !gmt_starts_with(path, "/bin/") &&
		 !read_binary(checkup->arena, path).has_lines)
		gmt_checkup_say(
			checkup, GMT_HEALTH_NOTE, "program",
			"%s can be traced, but has no line numbers. If it is yours, build it with -g.",
			path);
	else
		gmt_checkup_say(checkup, GMT_HEALTH_FINE, "program", "%s can be traced", path);
}

/* An argument may be what the first word goes on to run, as with timeout, mpirun or a shell. */
static void check_argument(struct gmt_checkup *checkup, const char *previous, const char *argument)
{
	const char *path = strchr(argument, '/') || is_python(argument)
				   ? gmt_checkup_find_program(checkup->arena, argument)
				   : NULL;
	char *script = !path && is_shell(previous) ? read_start(checkup->arena, argument) : NULL;
	if (script)
		gmt_shell_check_script(checkup, argument, script);
	if (path)
		check_file(checkup, GMT_HEALTH_WARNING, path, 0);
}

bool gmt_checkup_command(struct gmt_checkup *checkup, char *const *arguments)
{
	const char *path = gmt_checkup_find_program(checkup->arena, arguments[0]);
	const char *line = arguments[0];
	if (!path)
		return false;
	checkup->may_launch = arguments[1] != NULL;
	check_file(checkup, GMT_HEALTH_PROBLEM, path, 0);
	for (size_t i = 1; arguments[i]; i++) {
		check_argument(checkup, arguments[i - 1], arguments[i]);
		line = gmt_arena_printf(checkup->arena, "%.4000s %.4000s", line, arguments[i]);
	}
	gmt_shell_check_line(checkup, "the command", line);
	return true;
}
