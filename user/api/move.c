// SPDX-License-Identifier: LGPL-2.1-or-later
#include "api/handle.h"

/* A page's key has its process above this many bits of page number. */
#define PAGE_NUMBER_BITS	(ADDRESS_BITS - BASE_SHIFT)
#define MAX_PROCESSES		(1U << (64 - PAGE_NUMBER_BITS))

/* Describes the page of @access. Returns false unless it is a resident user page of a process. */
static bool identify_page(const struct memhop_access *access, uint32_t process_index,
			  struct move *page, uint64_t *key)
{
	uint64_t size = MAX(access->page_size, BASE_PAGE_SIZE);

	*page = (struct move){
		.addr = access->addr & ~(size - 1),
		.process = process_index,
		.page_count = 1,
		.shift = __builtin_ctzll(size),
	};
	*key = (uint64_t)page->process << PAGE_NUMBER_BITS | page->addr >> BASE_SHIFT;
	return access->pid && access->page_node >= 0 && access->addr < 1ULL << ADDRESS_BITS &&
	       process_index < MAX_PROCESSES;
}

int memhop_move(struct memhop *memhop, const struct memhop_access *access, int node)
{
	uint32_t process_index = process_ids_find(&memhop->process_ids, access->process);
	bool has_exited = process_index == NO_PROCESS;
	struct move_request *request;
	struct move page;
	uint64_t key;

	if (!nodeset_has(&memhop->topology.with_memory, node))
		return set_error(ENODEV, "there is no node %d with memory", node);
	if (!identify_page(access, has_exited ? 0 : process_index, &page, &key) ||
	    access->process >= memhop->process_ids.next_id)
		return set_error(EINVAL, "the access has no known page of a process");
	if (has_exited) {
		memhop->migrator.bytes[OUTCOME_EXITED] += move_get_size(&page);
		return 0;
	}
	request = hashmap_get_or_insert(&memhop->requests, &key);
	if (!request)
		return -1;
	page.node = (int16_t)node;
	*request = (struct move_request){ .page = page, .source_node = access->page_node };
	return 0;
}

static int simulate_requests(struct memhop *memhop)
{
	for (size_t i = 0; i < memhop->requests.count; i++) {
		const struct move_request *request = hashmap_value_at(&memhop->requests, i);
		const uint64_t *key = hashmap_key_at(&memhop->requests, i);
		int *node = hashmap_find(&memhop->simulated_nodes, key);

		if ((node ? *node : request->source_node) == request->page.node)
			continue;
		node = hashmap_get_or_insert(&memhop->simulated_nodes, key);
		if (!node)
			return -1;
		*node = request->page.node;
		memhop->migrator.bytes[OUTCOME_MIGRATED] += move_get_size(&request->page);
	}
	return 0;
}

static int migrate_requests(struct memhop *memhop)
{
	move_list_reset(&memhop->moves, UINT64_MAX);
	for (size_t i = 0; i < memhop->requests.count; i++) {
		const struct move_request *request = hashmap_value_at(&memhop->requests, i);

		if (move_list_add(&memhop->moves, &request->page))
			return -1;
	}
	if (migrator_read_capacity(&memhop->migrator) ||
	    migrator_run(&memhop->migrator, &memhop->moves))
		return -1;
	process_table_prune(&memhop->processes, now_ns());
	return 0;
}

int handle_apply_requests(struct memhop *memhop)
{
	int result;

	if (!memhop->requests.count)
		return 0;
	result = handle_is_live(memhop) ? migrate_requests(memhop) : simulate_requests(memhop);
	hashmap_free(&memhop->requests);
	return result;
}

void handle_simulate_access(const struct memhop *memhop, struct memhop_access *access)
{
	struct move page;
	const int *node;
	uint64_t key;

	if (!identify_page(access, access->process, &page, &key))
		return;
	node = hashmap_find(&memhop->simulated_nodes, &key);
	if (!node)
		return;
	access->page_node = *node;
	access->phys = 0;
	if (access->level == MEMHOP_LEVEL_LOCAL_DRAM || access->level == MEMHOP_LEVEL_REMOTE_DRAM)
		access->level = *node == access->cpu_node ? MEMHOP_LEVEL_LOCAL_DRAM :
							    MEMHOP_LEVEL_REMOTE_DRAM;
}
