// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "analysis/objects.h"

/* The share of an object's page faults that must agree on its first touch. */
#define FIRST_TOUCH_TENTHS 9

struct object_key {
	const void *identity;	/* the symbol, the interned call stack or the mapping's name */
	uint32_t kind, pid;
};

struct site_key {
	uint64_t frames[MAX_FRAMES];
	uint64_t code_mapped_ns;	/* separates libraries that were loaded at one address */
	uint32_t pid, memory;
};

static struct string_pool *get_strings(const struct objects *objects)
{
	return objects->code->mappings->binaries->names;
}

/* Returns the index of @key, or -1. A new object starts as a copy of @initial. */
static int64_t intern_object(struct objects *objects, struct object_key key, struct object initial)
{
	size_t old_count = objects->entries.count;
	struct object *object = hashmap_get_or_insert(&objects->entries, &key);

	if (!object)
		return -1;
	if (objects->entries.count > old_count) {
		*object = initial;
		object->kind = key.kind;
		object->pid = key.pid;
	}
	return (int64_t)hashmap_index_of(&objects->entries, object);
}

/* A block's lifetime and page faults are final only when its region is freed. */
static void accumulate_block(void *context, const struct region *block)
{
	struct objects *objects = context;
	struct object *object;

	if (block->record.kind != SIDEBAND_ALLOC)
		return;
	object = hashmap_value_at(&objects->entries, block->label);
	if (block->freed_at) {
		object->freed++;
		object->lifetime_ns += block->freed_at - block->record.time;
	}
	if (!object->faults) {
		object->first_tid = block->first_tid;
		object->first_node = block->record.node;
	}
	object->faults += block->fault_count;
	if (block->first_tid == object->first_tid)
		object->first_tid_faults += block->first_tid_faults;
	if (block->record.node == object->first_node)
		object->first_node_faults += block->first_node_faults;
}

int objects_init(struct objects *objects, struct code_index *code, struct stream *stream)
{
	*objects = (struct objects){ .code = code, .stream = stream };
	hashmap_init(&objects->entries, sizeof(struct object_key), sizeof(struct object));
	hashmap_init(&objects->sites, sizeof(struct site_key), sizeof(uint32_t));
	stream->spaces.pool.on_region_free = accumulate_block;
	stream->spaces.pool.context = objects;
	return intern_object(objects, (struct object_key){ 0 }, (struct object){ 0 }) < 0 ? -1 : 0;
}

void objects_free(struct objects *objects)
{
	if (objects->stream)
		objects->stream->spaces.pool.on_region_free = NULL;
	hashmap_free(&objects->entries);
	hashmap_free(&objects->sites);
}

static bool has_any_prefix(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

/* Runtime and container code, which does not identify the purpose of an allocation. */
static bool is_allocator_frame(const struct code_location *location)
{
	static const char *const binaries[] = { "libc.so", "libc-2", "libstdc++", "libc++",
						"libgfortran" };
	static const char *const symbols[] = { "operator new", "std::", "__gnu_cxx::", "alloc::" };

	return has_any_prefix(location->binary, binaries, ARRAY_SIZE(binaries)) ||
	       has_any_prefix(location->symbol, symbols, ARRAY_SIZE(symbols)) ||
	       location->is_system;
}

/* The symbol, or BINARY+OFFSET. @region is NULL if the location is unknown. */
static const char *format_frame(struct string_pool *strings, const struct code_location *location,
				const struct region *region, uint64_t ip)
{
	if (location->symbol)
		return location->symbol;
	if (!region)
		return "?";
	return string_pool_printf(strings, "%s+%#jx", location->binary,
				  (uintmax_t)(ip - region->record.start + region->record.offset));
}

/* The first frame names @object. @frame is NULL if the string pool is out of memory. */
static void append_frame(struct string_pool *strings, struct object *object, const char *frame,
			 const char *source)
{
	if (!object->name)
		object->name = source ?: frame;
	object->stack = string_pool_printf(strings, "%s%s%s%s%s", object->stack ?: "",
					   object->stack ? " < " : "", frame ?: "",
					   source ? " " : "", source ?: "");
}

/* Returns the index of the object for the call stack of @site, or -1. */
static int64_t resolve_site(struct objects *objects, const struct sample *s,
			    const struct sideband_record *block, const struct site_key *site)
{
	const struct task *task = stream_get_task(objects->stream, s->task);
	struct string_pool *strings = get_strings(objects);
	struct object_key key = {
		.kind = block->memory == MEMORY_HEAP ? OBJECT_HEAP : OBJECT_MMAP, .pid = block->pid,
	};
	struct object object = { 0 };

	for (size_t i = 0; i < MAX_FRAMES && site->frames[i]; i++) {
		bool is_outermost = i + 1 == MAX_FRAMES || !site->frames[i + 1];
		uint64_t ip = site->frames[i] - 1;	/* within the call instruction */
		const struct code_location *location;
		struct region *region;
		int64_t index;

		region = address_spaces_find_code(&objects->stream->spaces, task->pid, s->time, ip);
		/* A mapping newer than the block has replaced the library of the caller. */
		if (region && region->record.time > block->time)
			region = NULL;
		index = code_index_find(objects->code, task, region, ip);
		if (index < 0)
			return -1;
		location = code_index_get(objects->code, index);
		if (!object.name && !is_outermost && is_allocator_frame(location))
			continue;
		append_frame(strings, &object, format_frame(strings, location, region, ip),
			     location->source);
		if (location->symbol && !strcmp(location->symbol, "main"))
			break;
	}
	key.identity = object.stack;
	return intern_object(objects, key, object);
}

/* Sets @region->label to the object of its allocation site. */
static int label_block(struct objects *objects, const struct sample *s, struct region *region)
{
	const struct sideband_record *block = &region->record;
	struct site_key site = { .pid = block->pid, .memory = block->memory };
	uint32_t pid = stream_get_task(objects->stream, s->task)->pid;
	uint64_t size = block->end - block->start;
	const struct region *caller;
	struct object *object;
	uint32_t *site_object;

	memcpy(site.frames, address_spaces_get_frames(&objects->stream->spaces, region),
	       sizeof(site.frames));
	caller = address_spaces_find_code(&objects->stream->spaces, pid, s->time, site.frames[0]);
	site.code_mapped_ns = caller ? caller->record.time : 0;
	site_object = hashmap_get_or_insert(&objects->sites, &site);
	if (!site_object)
		return -1;
	if (!*site_object) {
		int64_t index = resolve_site(objects, s, block, &site);

		if (index < 0)
			return -1;
		*site_object = index;
	}

	region->label = *site_object;
	object = hashmap_value_at(&objects->entries, *site_object);
	object->blocks++;
	object->bytes += size;
	object->max_size = MAX(object->max_size, size);
	return 0;
}

static int64_t intern_global(struct objects *objects, const struct symbol *symbol,
			     const char *binary_name)
{
	struct object_key key = { .identity = symbol, .kind = OBJECT_GLOBAL };
	const struct object *object = hashmap_find(&objects->entries, &key);

	/* Demangling is slow, so it is done only for a new object. */
	if (object)
		return (int64_t)hashmap_index_of(&objects->entries, object);
	return intern_object(objects, key, (struct object){
		.name = symbol_demangle(symbol, get_strings(objects)), .stack = binary_name,
		.max_size = symbol->size, .bytes = symbol->size,
	});
}

static int64_t intern_unattributed(struct objects *objects, const char *mapping_name)
{
	int64_t index;

	if (mapping_name == objects->last_mapping_name)
		return objects->last_unattributed;
	index = intern_object(objects, (struct object_key){ .identity = mapping_name },
			      (struct object){ .name = mapping_name });
	objects->last_mapping_name = index < 0 ? NULL : mapping_name;
	objects->last_unattributed = index;
	return index;
}

/* Falls back to the remainder of the mapping. @region is NULL for a kernel address. */
static int64_t find_variable(struct objects *objects, const struct sample *s,
			     struct region *region, uint64_t *offset)
{
	struct mappings *mappings = objects->code->mappings;
	const struct mapping *mapping = mappings_get(mappings,
						     region ? region->label : KERNEL_MAPPING);
	struct region *file = region && region->image ? region->image : region;
	const char *mapping_name = mapping->name, *binary_name = mapping_name;
	const struct symtab *symbols = NULL;
	const struct symbol *symbol;
	uint64_t addr = s->addr;

	*offset = addr - mapping->start;
	if (!file) {
		symbols = binaries_get_kernel_symbols(mappings->binaries);
		if (!symbols)
			return -1;
	} else if (file->base) {
		uint32_t pid = stream_get_task(objects->stream, s->task)->pid;
		struct binary *binary = mappings_get_binary(mappings, file, pid);

		if (!binary)
			return -1;
		/* A file without a build ID may be plain data, which needs no symbols. */
		if (binary->error_reason && file->record.id_size &&
		    !(file->record.flags & MAPS_NO_BUILD_ID))
			binary->has_unresolved = true;
		symbols = &binary->image.symbols;
		addr += binary->image.first_page - file->base;
		binary_name = binary->name;
	}

	symbol = symbols ? symtab_find(symbols, addr) : NULL;
	if (!symbol)
		return intern_unattributed(objects, mapping_name);
	*offset = addr - symbol->start;
	return intern_global(objects, symbol, binary_name);
}

int64_t objects_find(struct objects *objects, const struct sample *s, struct region *region,
		     uint64_t *offset)
{
	const struct address_spaces *spaces = &objects->stream->spaces;
	struct region *block = NULL;

	if (spaces->has_layer[LAYER_ALLOCS])
		block = address_spaces_find(spaces, &objects->lookup_cache, LAYER_ALLOCS,
					    stream_get_task(objects->stream, s->task)->pid, s->time,
					    s->addr);
	if (block) {
		if (!block->label && label_block(objects, s, block))
			return -1;
		*offset = s->addr - block->record.start;
		return block->label;
	}
	if (region || is_kernel_address(s->addr))
		return find_variable(objects, s, region, offset);
	*offset = 0;
	return 0;
}

const char *get_object_kind_name(enum object_kind kind)
{
	static const char *const names[] = {
		[OBJECT_NONE] = "unattributed", [OBJECT_GLOBAL] = "global", [OBJECT_HEAP] = "heap",
		[OBJECT_MMAP] = "mmap",
	};

	return names[kind];
}

static bool is_dominant(const struct object *object, uint64_t faults)
{
	return object->faults && faults * 10 >= object->faults * FIRST_TOUCH_TENTHS;
}

uint32_t object_get_first_tid(const struct object *object)
{
	return is_dominant(object, object->first_tid_faults) ? object->first_tid : 0;
}

int object_get_first_node(const struct object *object)
{
	return is_dominant(object, object->first_node_faults) ? object->first_node : NO_NODE;
}
