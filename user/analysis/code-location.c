// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/code-location.h"
#include "core/metadata.h"

enum code_scope { SCOPE_UNKNOWN, SCOPE_KERNEL, SCOPE_BINARY, SCOPE_PROCESS };

/* Code in a file is keyed by its file offset, so that all processes share the location. */
struct location_key {
	uint64_t address;	/* for SCOPE_BINARY, the file offset */
	uint64_t owner;		/* the struct binary, or the start time of the process */
	uint32_t pid;		/* for SCOPE_PROCESS */
	enum code_scope scope;
};

/* The strings are interned, so their addresses identify them. */
struct first_location_key {
	const char *file, *symbol;
	uint64_t line;		/* NO_LINE in the key of a symbol */
};

#define NO_LINE UINT64_MAX

static int64_t add_location(struct code_index *code, const struct location_key *key,
			    struct code_location location)
{
	const struct first_location_key symbol_key = { location.binary, location.symbol, NO_LINE };
	const struct first_location_key source_key = { location.file, NULL, location.line };
	int64_t index = hashmap_intern(&code->locations, key);

	if (index < 0 ||
	    hashmap_get_first(&code->first_locations, &symbol_key, index, &location.symbol_id) ||
	    hashmap_get_first(&code->first_locations, &source_key, index, &location.source_id))
		return -1;
	*(struct code_location *)hashmap_value_at(&code->locations, index) = location;
	return index;
}

int code_index_init(struct code_index *code, struct mappings *mappings,
		    const struct stream *stream)
{
	const struct location_key unknown_key = { .scope = SCOPE_UNKNOWN };

	code->mappings = mappings;
	code->stream = stream;
	hashmap_init(&code->locations, sizeof(struct location_key), sizeof(struct code_location));
	hashmap_init(&code->first_locations, sizeof(struct first_location_key), sizeof(uint32_t));
	return add_location(code, &unknown_key, (struct code_location){ 0 }) < 0 ? -1 : 0;
}

void code_index_free(struct code_index *code)
{
	hashmap_free(&code->locations);
	hashmap_free(&code->first_locations);
}

static int64_t add_binary_location(struct code_index *code, const struct location_key *key,
				   struct binary *binary)
{
	struct string_pool *strings = code->mappings->binaries->names;
	struct code_location location = { .binary = binary->name };
	struct image *image = &binary->image;
	struct source_line source = { 0 };
	uint64_t addr;

	binary->has_unresolved = binary->error_reason;
	if (image_find_code_address(image, key->address, &addr)) {
		location.symbol = symbol_demangle(symtab_find(&image->symbols, addr), strings);
		if (code->needs_sizes)
			location.sizes = decode_access_sizes(image, key->address);
		if (code->needs_sources && image_find_source_line(image, addr, &source))
			return -1;
	}
	if (source.path) {
		location.source = string_pool_printf(strings, "%s:%u", source.file, source.line);
		location.file = string_pool_intern(strings, source.path);
		location.line = source.line;
		location.is_system = source.is_system;
	}
	return add_location(code, key, location);
}

/* Code outside any file: JIT code in @region, or kernel code if @region is NULL. */
static int64_t add_fileless_location(struct code_index *code, const struct location_key *key,
				     const struct task *task, const struct region *region)
{
	struct binaries *binaries = code->mappings->binaries;
	uint32_t mapping = region ? region->label : KERNEL_MAPPING;
	struct code_location location = { .binary = mappings_get(code->mappings, mapping)->name };
	const struct symtab *symbols;

	if (region) {
		int64_t start_time = metadata_get_unix_time(code->stream, task->start_time);

		symbols = binaries_get_jit_symbols(binaries, task->pid, start_time);
	} else {
		symbols = binaries_get_kernel_symbols(binaries);
	}
	if (!symbols)
		return -1;
	location.symbol = symbol_demangle(symtab_find(symbols, key->address), binaries->names);
	if (region && location.symbol)
		location.binary = "[jit]";
	return add_location(code, key, location);
}

static int64_t find_or_add_location(struct code_index *code, const struct task *task,
				    struct region *region, uint64_t ip, enum code_scope scope)
{
	struct location_key key = { .address = ip, .scope = scope };
	const struct code_location *location;
	struct binary *binary = NULL;

	if (scope == SCOPE_BINARY) {
		binary = mappings_get_binary(code->mappings, region, task->pid);
		if (!binary)
			return -1;
		key.address = ip - region->record.start + region->record.offset;
		key.owner = (uintptr_t)binary;
	} else if (scope == SCOPE_PROCESS) {
		key.owner = task->start_time;
		key.pid = task->pid;
	}
	location = hashmap_find(&code->locations, &key);
	if (location)
		return (int64_t)hashmap_index_of(&code->locations, location);
	if (binary)
		return add_binary_location(code, &key, binary);
	return add_fileless_location(code, &key, task, region);
}

int64_t code_index_find(struct code_index *code, const struct task *task, struct region *region,
			uint64_t ip)
{
	struct ip_cache_entry *cached = code_index_get_cache_entry(code, ip);
	const struct code_location *location;
	int64_t index;

	if (!region && !is_kernel_address(ip))
		return 0;
	if (!region)
		return find_or_add_location(code, task, NULL, ip, SCOPE_KERNEL);
	if (!region->label && mappings_label_region(code->mappings, region))
		return -1;
	if (!mapping_is_private_file(&region->record))
		return find_or_add_location(code, task, region, ip, SCOPE_PROCESS);
	if (ip_cache_entry_matches(cached, region, ip))
		return cached->location;
	index = find_or_add_location(code, task, region, ip, SCOPE_BINARY);
	if (index < 0)
		return -1;
	location = code_index_get(code, index);
	*cached = (struct ip_cache_entry){ ip, region->label, index, location->symbol_id,
					   location->source_id };
	return index;
}
