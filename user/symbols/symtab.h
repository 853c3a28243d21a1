/* SPDX-License-Identifier: GPL-2.0-only */
/* A table of named address ranges. */
#ifndef MEMHOP_SYMBOLS_SYMTAB_H
#define MEMHOP_SYMBOLS_SYMTAB_H

#include "symbols/string-pool.h"

struct symbol {
	uint64_t start, size;
	const char *name;	/* mangled */
	uint32_t rank;		/* of several at one address, the highest is shown */
	uint32_t first_open;	/* after sorting: no lower index has a range that reaches @start */
};

struct symtab {
	struct symbol *symbols;
	size_t count, capacity;
	bool prefers_rank;	/* of overlapping ranges: the highest rank, not the last start */
};

int symtab_add(struct symtab *table, struct symbol symbol);

/* Call after the last symtab_add(). A symbol without a size extends to the next symbol. */
void symtab_sort(struct symtab *table);
const struct symbol *symtab_find(const struct symtab *table, uint64_t addr);

/* Lines of "START SIZE NAME", as a JIT writes them for perf, or those of /proc/kallsyms. */
enum symtab_format { SYMTAB_PERF_MAP, SYMTAB_KALLSYMS };

/* Takes ownership of @fd, and sorts the table. Malformed lines are skipped. */
int symtab_read(struct symtab *table, int fd, enum symtab_format format,
		struct string_pool *strings);

/* Returns the interned name, demangled and without parameters. */
const char *symbol_demangle(const struct symbol *symbol, struct string_pool *strings);

#endif
