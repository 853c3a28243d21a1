/* SPDX-License-Identifier: GPL-2.0-only */
/* One program or library, read through elfutils. Addresses are link-time virtual addresses. */
#ifndef MEMHOP_SYMBOLS_IMAGE_H
#define MEMHOP_SYMBOLS_IMAGE_H

#include "symbols/debuginfo.h"
#include "symbols/symtab.h"

struct source_line {
	const char *path, *file;	/* file is path without the compilation directory */
	unsigned int line;
	bool is_system;			/* in a system header */
};

struct image {
	struct debuginfo debuginfo;
	Dwfl *dwfl;
	Dwfl_Module *module;
	Elf *elf;
	GElf_Addr bias;		/* that elfutils adds to addresses */
	uint64_t first_page;

	struct symtab symbols;

	/* DWARF, which is read on first use. */
	struct symtab unit_ranges;	/* rank is the index in @units */
	struct compilation_unit *units;
	size_t unit_count, unit_capacity;
	Dwarf_Addr dwarf_bias;
	bool has_units;
};

/*
 * Takes ownership of @fd. The separate debug file is searched for relative to @path, and in the
 * debug directories under @root. @image must not move.
 */
int image_open(struct image *image, int fd, const char *path, const char *root);
void image_close(struct image *image);

/* Converts the file @offset to an address. Returns false if no executable segment contains it. */
bool image_find_code_address(const struct image *image, uint64_t offset, uint64_t *addr);

/*
 * The line of the code at @addr. For code inlined from a system header, the line
 * that called it. @source is left empty if there is none.
 */
int image_find_source_line(struct image *image, uint64_t addr, struct source_line *source);

#endif
