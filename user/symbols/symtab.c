// SPDX-License-Identifier: GPL-2.0-only
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef ARRAY_SIZE	/* libiberty has its own */
#include "symbols/symtab.h"
#include "util/search.h"

#define MAX_INFERRED_SIZE	(1 << 20)
#define MAX_SCANNED_SYMBOLS	65536
#define MAX_LINE		8192
#define BLANKS			" \t"
#define UTF8_BOM		"\xef\xbb\xbf"

int symtab_add(struct symtab *table, struct symbol symbol)
{
	if (reserve_array(table->symbols, table->capacity, table->count + 1))
		return -1;
	table->symbols[table->count++] = symbol;
	return 0;
}

static int compare_symbols(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	return COMPARE(a->start, b->start) ?: COMPARE(!!a->size, !!b->size) ?:
	       COMPARE(a->rank, b->rank);
}

static bool contains_address(const struct symbol *symbol, uint64_t addr)
{
	return addr - symbol->start < symbol->size;
}

void symtab_sort(struct symtab *table)
{
	uint32_t first_open = 0;

	if (!table->count)
		return;
	qsort(table->symbols, table->count, sizeof(*table->symbols), compare_symbols);
	for (size_t i = 0; i + 1 < table->count; i++) {
		struct symbol *symbol = &table->symbols[i];

		if (!symbol->size)
			symbol->size = MIN(symbol[1].start - symbol->start, MAX_INFERRED_SIZE);
	}
	for (size_t i = 0; i < table->count; i++) {
		struct symbol *symbol = &table->symbols[i];

		while (first_open < i &&
		       !contains_address(&table->symbols[first_open], symbol->start))
			first_open++;
		symbol->first_open = first_open;
	}
}

const struct symbol *symtab_find(const struct symtab *table, uint64_t addr)
{
	size_t end = find_upper_bound(table->symbols, table->count, sizeof(struct symbol), addr);
	size_t count = end ? end - table->symbols[end - 1].first_open : 0;
	const struct symbol *found = NULL;

	/* The nearest symbol may be nested in an earlier, larger one. */
	for (size_t distance = 1; distance <= MIN(count, MAX_SCANNED_SYMBOLS); distance++) {
		const struct symbol *symbol = &table->symbols[end - distance];

		if (!contains_address(symbol, addr))
			continue;
		if (!table->prefers_rank)
			return symbol;
		if (!found || symbol->rank > found->rank)
			found = symbol;
	}
	return found;
}

static int add_line(struct symtab *table, char *line, enum symtab_format format,
		    struct string_pool *strings)
{
	/* A JIT's later lines replace its earlier ones. */
	struct symbol symbol = { .rank = table->count };
	char *end;

	if (!strncmp(line, UTF8_BOM, strlen(UTF8_BOM)))
		line += strlen(UTF8_BOM);
	symbol.start = strtoull(line, &line, 16);
	if (format == SYMTAB_PERF_MAP)
		symbol.size = strtoull(line, &line, 16);
	else
		line += strnlen(line, 2);	/* a space and the type letter */
	if (!symbol.start || (format == SYMTAB_PERF_MAP && !symbol.size) || !strspn(line, BLANKS))
		return 0;

	line += strspn(line, BLANKS);
	end = line + strcspn(line, format == SYMTAB_PERF_MAP ? "\r\n" : BLANKS "\n");
	while (end > line && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	if (!*line)
		return 0;
	symbol.name = string_pool_intern(strings, line);
	return symbol.name ? symtab_add(table, symbol) : -1;
}

int symtab_read(struct symtab *table, int fd, enum symtab_format format,
		struct string_pool *strings)
{
	FILE *file = fdopen(fd, "r");
	bool at_line_start = true;
	char line[MAX_LINE];
	int result = 0;

	if (!file) {
		close(fd);
		return set_error(ENOMEM, "out of memory");
	}
	/* A fixed buffer bounds the memory for an untrusted file. Longer lines are truncated. */
	while (!result && fgets(line, sizeof(line), file)) {
		bool has_newline = strchr(line, '\n');

		if (at_line_start)
			result = add_line(table, line, format, strings);
		at_line_start = has_newline;
	}
	fclose(file);
	table->prefers_rank = format == SYMTAB_PERF_MAP;
	symtab_sort(table);
	return result;
}

const char *symbol_demangle(const struct symbol *symbol, struct string_pool *strings)
{
	const char *name;
	char *demangled;

	if (!symbol)
		return NULL;
	demangled = cplus_demangle(symbol->name, DMGL_AUTO);
	name = string_pool_intern(strings, demangled ?: symbol->name);
	free(demangled);
	return name;
}
