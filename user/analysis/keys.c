// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/keys.h"

/* Defines a report_key.extract. @value is an expression of resolver, sample s and its index i. */
#define DEFINE_EXTRACTOR(name, value)							\
static void name(const struct resolver *resolver, uint64_t *restrict words,		\
		 unsigned int stride, unsigned int shift)				\
{											\
	const struct sample *s = resolver->stream->samples;				\
	size_t count = resolver->stream->count;						\
											\
	for (size_t i = 0; i < count; i++, s++, words += stride)			\
		*words |= (uint64_t)(value) << shift;					\
}

DEFINE_EXTRACTOR(extract_page, sample_page(s))
DEFINE_EXTRACTOR(extract_address, s->addr)
DEFINE_EXTRACTOR(extract_line, align_down(s->addr, LINE_SIZE))
DEFINE_EXTRACTOR(extract_node, node_pair_encode(s->cpu_node, s->page_node))
DEFINE_EXTRACTOR(extract_process, resolver->tasks.ids[s->task].process)
DEFINE_EXTRACTOR(extract_thread, resolver->tasks.ids[s->task].thread)
DEFINE_EXTRACTOR(extract_cpu, s->cpu)
DEFINE_EXTRACTOR(extract_level, s->class)
DEFINE_EXTRACTOR(extract_cgroup, stream_get_task(resolver->stream, s->task)->cgroup)
DEFINE_EXTRACTOR(extract_mapping, resolver->mapping[i])
DEFINE_EXTRACTOR(extract_object, resolver->object[i])
DEFINE_EXTRACTOR(extract_symbol, resolver->symbol[i])
DEFINE_EXTRACTOR(extract_source, resolver->source[i])
DEFINE_EXTRACTOR(extract_canonical_page,
		 align_down(resolver->canonical_addr[i], 1ULL << sample_page_shift(s)))
DEFINE_EXTRACTOR(extract_canonical_address, resolver->canonical_addr[i])
DEFINE_EXTRACTOR(extract_canonical_line, align_down(resolver->canonical_addr[i], LINE_SIZE))
DEFINE_EXTRACTOR(extract_owner, resolver->canonical_owner[i])

static struct cell *fill_address(const struct resolver *resolver, uint64_t value,
				 struct cell *cells)
{
	*cells++ = cell_hex(value);
	return cells;
}

static struct cell *fill_node(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	*cells++ = cell_node(node_pair_get_cpu_node(value));
	*cells++ = cell_node(node_pair_get_page_node(value));
	return cells;
}

static struct cell *fill_process(const struct resolver *resolver, uint64_t value,
				 struct cell *cells)
{
	uint32_t process = resolver_get_owner_process(resolver, value);
	const struct task *task = resolver_get_process(resolver, process);

	*cells++ = cell_if(task_is_known(task), cell_number(task->pid));
	*cells++ = cell_if(*task->process, cell_text(task->process));
	return cells;
}

static struct cell *fill_thread(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	const struct task *task = resolver_get_thread(resolver, value);

	*cells++ = cell_if(task_is_known(task), cell_number(task->tid));
	*cells++ = cell_if(*task->thread, cell_text(task->thread));
	return cells;
}

static struct cell *fill_cpu(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	*cells++ = cell_if(value != NO_CPU, cell_number(value));
	return cells;
}

static struct cell *fill_level(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	*cells++ = cell_text(level_name(value));
	return cells;
}

static struct cell *fill_cgroup(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	*cells++ = cell_text(stream_get_cgroup_path(resolver->stream, value));
	return cells;
}

static struct cell *fill_cgroup_details(const struct resolver *resolver, uint64_t value,
					struct cell *cells)
{
	*cells++ = cell_if(value, cell_number(value));
	return cells;
}

static struct cell *fill_mapping(const struct resolver *resolver, uint64_t value,
				 struct cell *cells)
{
	const struct mapping *mapping = mappings_get(&resolver->mappings, value);

	*cells++ = cell_text(mapping->name);
	*cells++ = cell_if(mapping->end, cell_hex(mapping->start));
	return cells;
}

static struct cell *fill_mapping_details(const struct resolver *resolver, uint64_t value,
					 struct cell *cells)
{
	const struct mapping *mapping = mappings_get(&resolver->mappings, value);

	*cells++ = cell_text(memory_kind_name(mapping->memory));
	*cells++ = cell_if(mapping->end, cell_number(mapping->end - mapping->start));
	return cells;
}

static struct cell *fill_object(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	const struct object *object = objects_get(&resolver->objects, value);

	*cells++ = cell_text(object->name);
	*cells++ = cell_text(get_object_kind_name(object->kind));
	return cells;
}

static struct cell *fill_object_details(const struct resolver *resolver, uint64_t value,
					struct cell *cells)
{
	const struct object *object = objects_get(&resolver->objects, value);
	uint32_t first_tid = object_get_first_tid(object);

	*cells++ = cell_if(object->bytes, cell_number(object->bytes));
	*cells++ = cell_if(object->blocks, cell_number(object->blocks));
	*cells++ = cell_if(object->freed, cell_number(object->lifetime_ns / (object->freed ?: 1)));
	*cells++ = cell_if(first_tid, cell_number(first_tid));
	*cells++ = cell_node(object_get_first_node(object));
	*cells++ = cell_text(object->stack);
	return cells;
}

static struct cell *fill_symbol(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	const struct code_location *location = code_index_get(&resolver->code, value);

	*cells++ = cell_text(location->symbol);
	*cells++ = cell_text(location->binary);
	return cells;
}

static struct cell *fill_source(const struct resolver *resolver, uint64_t value, struct cell *cells)
{
	*cells++ = cell_text(code_index_get(&resolver->code, value)->source);
	return cells;
}

#define ADDRESS_KEY \
	.fill = fill_address, .bits = 64, .is_per_process = true, .is_within_page = true

const struct report_key report_keys[NR_KEYS] = {
	[KEY_PAGE] = {
		"page", { "page" }, extract_page, ADDRESS_KEY, .canonical_id = KEY_CANONICAL_PAGE,
	},
	[KEY_ADDRESS] = {
		"address", { "address" }, extract_address, ADDRESS_KEY,
		.canonical_id = KEY_CANONICAL_ADDRESS,
	},
	[KEY_LINE] = {
		"line", { "line" }, extract_line, ADDRESS_KEY, .canonical_id = KEY_CANONICAL_LINE,
	},
	[KEY_NODE] = { "node", { "cpu_node", "page_node" }, extract_node, fill_node, .bits = 32 },
	[KEY_PROCESS] = {
		"process", { "pid", "process" }, extract_process, fill_process, .bits = 32,
	},
	[KEY_THREAD] = {
		"thread", { "tid", "thread" }, extract_thread, fill_thread, .bits = 32,
		.is_per_process = true,
	},
	[KEY_CPU] = { "cpu", { "cpu" }, extract_cpu, fill_cpu, .bits = 16 },
	[KEY_LEVEL] = { "level", { "level" }, extract_level, fill_level, .bits = 8 },
	[KEY_CGROUP] = {
		"cgroup", { "cgroup" }, extract_cgroup, fill_cgroup, .bits = 64,
		.detail_columns = { "cgroup_id" }, .fill_details = fill_cgroup_details,
	},
	[KEY_MAPPING] = {
		"mapping", { "mapping", "start" }, extract_mapping, fill_mapping, .bits = 32,
		.resolve_flags = RESOLVE_MAPPING, .is_per_process = true,
		.detail_columns = { "memory", "size" }, .fill_details = fill_mapping_details,
	},
	[KEY_OBJECT] = {
		"object", { "object", "kind" }, extract_object, fill_object, .bits = 32,
		.resolve_flags = RESOLVE_OBJECT, .is_per_process = true,
		.detail_columns = { "bytes", "blocks", "lifetime_ns", "first_tid", "first_node",
				    "origin" },
		.fill_details = fill_object_details,
	},
	[KEY_SYMBOL] = {
		"symbol", { "symbol", "binary" }, extract_symbol, fill_symbol, .bits = 32,
		.resolve_flags = RESOLVE_SYMBOL,
	},
	[KEY_SOURCE] = {
		"source", { "source" }, extract_source, fill_source, .bits = 32,
		.resolve_flags = RESOLVE_SOURCE,
	},

	[KEY_CANONICAL_PAGE] = {
		NULL, { "page" }, extract_canonical_page, ADDRESS_KEY,
		.resolve_flags = RESOLVE_CANONICAL,
	},
	[KEY_CANONICAL_ADDRESS] = {
		NULL, { "address" }, extract_canonical_address, ADDRESS_KEY,
		.resolve_flags = RESOLVE_CANONICAL,
	},
	[KEY_CANONICAL_LINE] = {
		NULL, { "line" }, extract_canonical_line, ADDRESS_KEY,
		.resolve_flags = RESOLVE_CANONICAL,
	},
	[KEY_OWNER] = {
		NULL, { "pid", "process" }, extract_owner, fill_process, .bits = 32,
		.resolve_flags = RESOLVE_CANONICAL, .detail_columns = { "sharers" },
	},
};
