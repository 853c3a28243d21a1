// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the GNU build ID in the first page of an ELF file. The kernel does not export its parser.
 *
 * Any user can write the page, even concurrently. So each size and offset is read once, and is
 * checked against the page's size.
 */
#include <linux/elf.h>

#include "build_id.h"

#define GNU_NOTE_NAME		"GNU"
#define GNU_NOTE_BUILD_ID	3
/* These bound the time with interrupts off. Linkers write about 14 segments and 4 notes. */
#define MAX_SEGMENTS		32
#define MAX_NOTES		8

static unsigned int memhop_build_id_parse_notes(const void *page, const struct elf64_phdr *segment,
						u8 *id)
{
	u64 offset = READ_ONCE(segment->p_offset), size = READ_ONCE(segment->p_filesz), end;
	u64 alignment = READ_ONCE(segment->p_align) == 8 ? 8 : 4;
	unsigned int i;

	if (offset >= PAGE_SIZE || offset % alignment)
		return 0;
	end = offset + min_t(u64, size, PAGE_SIZE - offset);
	for (i = 0; i < MAX_NOTES && offset + sizeof(struct elf64_note) <= end; i++) {
		const struct elf64_note *note = page + offset;
		u32 name_size = READ_ONCE(note->n_namesz), id_size = READ_ONCE(note->n_descsz);
		u64 id_offset = round_up(offset + sizeof(*note) + name_size, alignment);

		if (id_offset + id_size > end)
			return 0;
		if (note->n_type == GNU_NOTE_BUILD_ID && name_size == sizeof(GNU_NOTE_NAME) &&
		    !memcmp(note + 1, GNU_NOTE_NAME, sizeof(GNU_NOTE_NAME))) {
			id_size = min_t(u32, id_size, MEMHOP_BUILD_ID_SIZE);
			memcpy(id, page + id_offset, id_size);
			return id_size;
		}
		offset = round_up(id_offset + id_size, alignment);
	}
	return 0;
}

/* Returns the number of bytes copied to @id, or 0 unless @page has a 64-bit ELF file's build ID. */
unsigned int memhop_build_id_parse(const void *page, u8 id[MEMHOP_BUILD_ID_SIZE])
{
	const struct elf64_hdr *header = page;
	const struct elf64_phdr *segments = page + sizeof(*header);
	unsigned int count = min_t(unsigned int, READ_ONCE(header->e_phnum), MAX_SEGMENTS), i;
	unsigned int id_size = 0;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phoff != sizeof(*header) ||
	    header->e_phentsize != sizeof(*segments))
		return 0;
	for (i = 0; i < count && !id_size; i++)
		if (segments[i].p_type == PT_NOTE)
			id_size = memhop_build_id_parse_notes(page, &segments[i], id);
	return id_size;
}
