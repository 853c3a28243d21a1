// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/image.h"

#define MAX_UNDERSCORES	8
#define EXPORTED_RANK	16
#define MAX_DIE_DEPTH	256

struct compilation_unit {
	Dwarf_Die die;

	/* The inlined calls outside system headers, read on first use. */
	bool has_calls;
	struct symtab call_ranges;	/* rank is the index in @calls, higher for inner calls */
	struct source_line *calls;
	size_t call_count, call_capacity;
};

static bool get_program_header(const struct image *image, size_t index, GElf_Phdr *header)
{
	size_t count;

	return !elf_getphdrnum(image->elf, &count) && index < count &&
	       gelf_getphdr(image->elf, (int)index, header);
}

/* Among aliases, prefers an exported name, and then the one with the fewest leading underscores. */
static uint32_t get_symbol_rank(const GElf_Sym *symbol, const char *name)
{
	uint32_t rank = MAX_UNDERSCORES - MIN(strspn(name, "_"), MAX_UNDERSCORES);

	return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? rank : rank + EXPORTED_RANK;
}

/* Builds a sorted table, because elfutils does a linear search for each address. */
static int read_symbols(struct image *image)
{
	int count = dwfl_module_getsymtab(image->module);

	for (int i = 1; i < count; i++) {
		struct symbol entry;
		GElf_Word section;
		GElf_Addr addr;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(image->module, i, &symbol, &addr,
							   &section, NULL, NULL);
		int type = name && *name ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;

		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT)
			continue;
		if (!symbol.st_size || section == SHN_UNDEF)
			continue;
		entry = (struct symbol){
			.start = addr - image->bias, .size = symbol.st_size, .name = name,
			.rank = get_symbol_rank(&symbol, name),
		};
		if (symtab_add(&image->symbols, entry))
			return -1;
	}
	symtab_sort(&image->symbols);
	return 0;
}

int image_open(struct image *image, int fd, const char *path, const char *root)
{
	GElf_Phdr header;

	*image = (struct image){ .dwfl = dwfl_begin(&debuginfo_callbacks) };
	image->module = image->dwfl ? dwfl_report_elf(image->dwfl, path, path, fd, 0, true) : NULL;
	if (!image->module) {
		close(fd);
		return 0;
	}
	dwfl_report_end(image->dwfl, NULL, NULL);
	if (debuginfo_attach(&image->debuginfo, image->module, fd, root))
		return -1;
	image->elf = dwfl_module_getelf(image->module, &image->bias);

	for (size_t i = 0; get_program_header(image, i, &header); i++) {
		if (header.p_type == PT_LOAD) {
			image->first_page = header.p_vaddr & -(uint64_t)BASE_PAGE_SIZE;
			break;
		}
	}
	return read_symbols(image);
}

void image_close(struct image *image)
{
	dwfl_end(image->dwfl);
	debuginfo_free(&image->debuginfo);
	free(image->symbols.symbols);
	for (size_t i = 0; i < image->unit_count; i++) {
		free(image->units[i].call_ranges.symbols);
		free(image->units[i].calls);
	}
	free(image->unit_ranges.symbols);
	free(image->units);
}

bool image_find_code_address(const struct image *image, uint64_t offset, uint64_t *addr)
{
	GElf_Phdr header;

	for (size_t i = 0; get_program_header(image, i, &header); i++) {
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    offset - header.p_offset < header.p_filesz) {
			*addr = offset - header.p_offset + header.p_vaddr;
			return true;
		}
	}
	return false;
}

static int add_die_ranges(struct symtab *table, Dwarf_Die *die, uint32_t rank)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t offset = 0;

	while ((offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0) {
		const struct symbol range = { start, end - start, .rank = rank };

		if (start && end > start && symtab_add(table, range))
			return -1;
	}
	return 0;
}

/* Indexes the units' ranges, because elfutils uses .debug_aranges, which clang omits. */
static int read_units(struct image *image)
{
	Dwarf *dwarf = debuginfo_load_dwarf(&image->debuginfo, &image->dwarf_bias);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	image->has_units = true;
	while (dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		if (reserve_array(image->units, image->unit_capacity, image->unit_count + 1) ||
		    add_die_ranges(&image->unit_ranges, &die, image->unit_count))
			return -1;
		image->units[image->unit_count++] = (struct compilation_unit){ .die = die };
	}
	symtab_sort(&image->unit_ranges);
	return 0;
}

static struct source_line make_source_line(Dwarf_Die *unit, const char *path, unsigned int line)
{
	struct source_line source = { path, path, line };
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (!path || !line)
		return (struct source_line){ 0 };
	if (directory && !strncmp(path, directory, strlen(directory)) &&
	    path[strlen(directory)] == '/')
		source.file += strlen(directory) + 1;
	source.is_system = !strncmp(path, "/usr/", 5) && strstr(path, "/include/");
	return source;
}

static struct source_line get_inline_call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_tag(inlined) != DW_TAG_inlined_subroutine ||
	    dwarf_getsrcfiles(unit, &files, NULL) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line))
		return (struct source_line){ 0 };
	return make_source_line(unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

/* Adds the calls among the descendants of @parent, each before those that it contains. */
static int read_calls(struct compilation_unit *unit, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return 0;
	do {
		struct source_line call = get_inline_call_site(&unit->die, &die);

		if (call.path && !call.is_system) {
			if (reserve_array(unit->calls, unit->call_capacity, unit->call_count + 1) ||
			    add_die_ranges(&unit->call_ranges, &die, unit->call_count))
				return -1;
			unit->calls[unit->call_count++] = call;
		}
		if (read_calls(unit, &die, depth + 1))
			return -1;
	} while (!dwarf_siblingof(&die, &die));
	return 0;
}

/* Uses an index, because dwarf_getscopes() walks the whole unit for each address. */
static int skip_system_headers(struct compilation_unit *unit, uint64_t addr,
			       struct source_line *source)
{
	const struct symbol *range;

	if (!unit->has_calls) {
		unit->has_calls = true;
		unit->call_ranges.prefers_rank = true;
		if (read_calls(unit, &unit->die, 0))
			return -1;
		symtab_sort(&unit->call_ranges);
	}
	range = symtab_find(&unit->call_ranges, addr);
	if (range)
		*source = unit->calls[range->rank];
	return 0;
}

int image_find_source_line(struct image *image, uint64_t addr, struct source_line *source)
{
	struct compilation_unit *unit;
	const struct symbol *range;
	Dwarf_Line *line;
	int line_number = 0;

	*source = (struct source_line){ 0 };
	if (!image->module)
		return 0;
	if (!image->has_units && read_units(image))
		return -1;
	addr += image->bias - image->dwarf_bias;
	range = symtab_find(&image->unit_ranges, addr);
	unit = range ? &image->units[range->rank] : NULL;
	line = unit ? dwarf_getsrc_die(&unit->die, addr) : NULL;
	if (!line)
		return 0;
	dwarf_lineno(line, &line_number);
	*source = make_source_line(&unit->die, dwarf_linesrc(line, NULL, NULL), line_number);
	return source->is_system ? skip_system_headers(unit, addr, source) : 0;
}
