#include "driver/cubin.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

/* A kernel's section ".nv.info.NAME" is a list of these. Only a sized one has a body. */
struct attribute {
	uint8_t format;
	uint8_t kind;
	uint16_t body_bytes;
};
enum { FORMAT_SIZED = 4, KIND_PARAMETER = 0x17, PARAMETER_BYTES_SHIFT = 18 };

struct parameter {
	uint32_t index;
	uint16_t ordinal;
	uint16_t offset;
	uint32_t flags_and_bytes;
};

static void add_parameter(struct sim_signature *takes, const char *body)
{
	struct parameter parameter;
	memcpy(&parameter, body, sizeof(parameter));
	size_t bytes = parameter.flags_and_bytes >> PARAMETER_BYTES_SHIFT;
	if (parameter.ordinal >= SIM_MAX_PARAMETERS ||
	    parameter.offset + bytes > SIM_MAX_ARGUMENT_BYTES)
		return;
	takes->parameters[parameter.ordinal].offset = parameter.offset;
	takes->parameters[parameter.ordinal].bytes = bytes;
	if (parameter.ordinal >= takes->count)
		takes->count = parameter.ordinal + 1U;
}

static struct sim_signature read_signature(const char *at, const char *end)
{
	struct sim_signature takes = { 0 };
	struct attribute attribute;
	while (at + sizeof(attribute) <= end) {
		memcpy(&attribute, at, sizeof(attribute));
		at += sizeof(attribute);
		if (attribute.format != FORMAT_SIZED)
			continue;
		if (attribute.kind == KIND_PARAMETER)
			add_parameter(&takes, at);
		at += attribute.body_bytes;
	}
	return takes;
}

static Elf64_Shdr section_at(const char *image, const Elf64_Ehdr *header, size_t index)
{
	Elf64_Shdr section;
	memcpy(&section, image + header->e_shoff + index * header->e_shentsize, sizeof(section));
	return section;
}

bool sim_cubin_read(const char *image, sim_kernel_visitor *visit, void *data)
{
	static const char prefix[] = ".nv.info.";
	Elf64_Ehdr header;
	if (strncmp(image, ELFMAG, SELFMAG) != 0)
		return false;
	memcpy(&header, image, sizeof(header));
	const char *names = image + section_at(image, &header, header.e_shstrndx).sh_offset;
	for (size_t i = 0; i < header.e_shnum; i++) {
		Elf64_Shdr section = section_at(image, &header, i);
		const char *start = image + section.sh_offset;
		if (strncmp(names + section.sh_name, prefix, strlen(prefix)) != 0)
			continue;
		struct sim_signature takes = read_signature(start, start + section.sh_size);
		visit(data, names + section.sh_name + strlen(prefix), &takes);
	}
	return true;
}
