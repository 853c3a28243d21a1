// SPDX-License-Identifier: LGPL-2.1-or-later
#include "migrate/migrator.h"

#define NO_POOL		(-1)

static struct process *get_process(const struct migrator *migrator, const struct move *move)
{
	return process_table_get(migrator->processes, move->process);
}

static void record_outcome(struct migrator *migrator, const struct move *page, int source_node,
			   enum outcome outcome)
{
	const struct nodeset *fast_nodes = &migrator->processes->fast_nodes;
	struct process *process = get_process(migrator, page);
	int64_t size = (int64_t)move_get_size(page);

	if (outcome != OUTCOME_REJECTED)
		migrator->bytes[outcome] += size;
	if (outcome == OUTCOME_MIGRATED) {
		int64_t fast_delta = nodeset_has(fast_nodes, page->node) ? size : 0;

		if (nodeset_has(fast_nodes, source_node))
			fast_delta -= size;
		process->fast_bytes += fast_delta;
		if (migrator_is_dry_run(migrator))
			process->simulated_fast_bytes += fast_delta;
	}
	if (migrator->on_result)
		migrator->on_result(migrator->context, page, source_node, outcome);
}

/* Classifies the errno value of an operation on a whole process. */
static enum outcome classify_process_error(int error)
{
	switch (error) {
	case ESRCH:
	case EINVAL:	/* the process has released its mm */
		return OUTCOME_EXITED;
	case ENOMEM:
	case ENODEV:
		return OUTCOME_NO_MEMORY;
	default:
		return OUTCOME_DENIED;
	}
}

/* Classifies a page that did not migrate. @batch_error is the errno value of its batch, or 0. */
static enum outcome classify_page_status(int status, int batch_error)
{
	if (status == -EACCES)
		return OUTCOME_SHARED;
	if (status == -EPERM)
		return OUTCOME_DENIED;
	if (status_is_absent(status))
		return OUTCOME_ABSENT;
	if (status != STATUS_UNTRIED || !batch_error)
		return OUTCOME_BUSY;
	return batch_error == EACCES ? OUTCOME_CPUSET : classify_process_error(batch_error);
}

/* @source_node may be a negative errno. Returns OUTCOME_MIGRATED if @page may migrate. */
static enum outcome check_page(const struct migrator *migrator, const struct move *page,
			       int source_node)
{
	const struct process *process = get_process(migrator, page);
	const struct vma *vma = process_find_vma(process, page->addr);

	if (source_node < 0)
		return classify_page_status(source_node, 0);
	if (source_node == page->node ||
	    (migrator->source_nodes && !nodeset_has(migrator->source_nodes, source_node)))
		return OUTCOME_IN_PLACE;
	if (!vma || vma->start > page->addr || !vma->shift)
		return OUTCOME_ABSENT;
	if (!nodeset_has(&process->cpuset, page->node))
		return OUTCOME_CPUSET;
	if (vma->allowed_nodes && !nodeset_has(vma->allowed_nodes, page->node) &&
	    !migrator->override_policy)
		return OUTCOME_POLICY;
	return OUTCOME_MIGRATED;
}

/* A hugetlb page comes from @node's pool. If that is empty, a 2 MB one comes from free memory. */
static bool reserve_capacity(struct node_capacity *node, const struct vma *vma,
			     struct migration *migration)
{
	int64_t size = (int64_t)folio_get_size(&migration->folio);
	int pool = vma->shift == GIGANTIC_SHIFT ? POOL_1GB : POOL_2MB;

	migration->pool = NO_POOL;
	if (vma->shift > BASE_SHIFT && node->pool_bytes[pool] >= size) {
		migration->pool = pool;
		node->pool_bytes[pool] -= size;
		return true;
	}
	if (vma->shift == GIGANTIC_SHIFT || node->free_bytes < size)
		return false;
	node->free_bytes -= size;
	return true;
}

static void release_capacity(struct node_capacity *node, const struct migration *migration)
{
	int64_t size = (int64_t)folio_get_size(&migration->folio);

	if (migration->pool == NO_POOL)
		node->free_bytes += size;
	else
		node->pool_bytes[migration->pool] += size;
}

/*
 * Without folio information: whether the pages that could migrate with @page, which are the others
 * in its block, might exceed the limit. Near the limit, a batch has only one block.
 */
static bool may_exceed_limit(struct migrator *migrator, const struct move *page)
{
	uint64_t remaining_bytes = migrator->limit_bytes - migrator->migrated_bytes, bytes = 0;
	int nodes[BLOCK_PAGES];

	if (remaining_bytes >= BLOCK_BYTES || migrator->queued_bytes)
		return false;
	if (memory_query_range(&migrator->memory, get_process(migrator, page),
			       align_to_page(page->addr, BLOCK_SHIFT), BASE_SHIFT, BLOCK_PAGES,
			       nodes))
		return true;
	for (size_t i = 0; i < BLOCK_PAGES; i++)
		if (nodes[i] >= 0 && nodes[i] != page->node)
			bytes += BASE_PAGE_SIZE;
	return bytes > remaining_bytes;
}

/* Checks the folio of @page, and adds it to @batch if the result is OUTCOME_MIGRATED. */
static enum outcome queue_folio(struct migrator *migrator, struct page_batch *batch,
				const struct move *page, int source_node)
{
	const struct memory *memory = &migrator->memory;
	const struct process *process = get_process(migrator, page);
	const struct vma *vma = process_find_vma(process, page->addr);
	struct node_capacity *node = &migrator->capacity.nodes[page->node];
	struct migration *migration = &migrator->migrations[batch->count];
	uint8_t shift = MAX(page->shift, vma->shift);
	struct folio *folio = &migration->folio;
	struct move extent = *page;

	if (shift == BASE_SHIFT && migrator->has_folio_info)
		memory->ops->find_folio(memory->context, process, page->addr, folio);
	else
		*folio = folio_from_page(page->addr, shift);
	migrator->last_checked.folio = *folio;
	migrator->last_checked.page = *page;
	extent.addr = folio->addr;
	extent.page_count = folio->page_count;
	extent.shift = shift;

	if (migrator->limit_bytes && migrator->migrated_bytes + migrator->queued_bytes +
				     folio_get_size(folio) > migrator->limit_bytes)
		return OUTCOME_LIMIT;
	if (migrator->is_limit_strict && !migrator->has_folio_info && shift == BASE_SHIFT &&
	    may_exceed_limit(migrator, page)) {
		/* The outcome applies to the whole block, which saves a query for each page. */
		migrator->last_checked.folio = folio_from_page(page->addr, BLOCK_SHIFT);
		return OUTCOME_LIMIT;
	}
	if (!reserve_capacity(node, vma, migration))
		return OUTCOME_NO_MEMORY;
	if (migrator->accept_folio &&
	    !migrator->accept_folio(migrator->context, &extent, source_node)) {
		release_capacity(node, migration);
		return OUTCOME_REJECTED;
	}
	migration->source_node = source_node;
	/* Linux 6.1 migrates a hugetlb page only by its first address. */
	batch->addrs[batch->count] = (void *)align_to_page(page->addr, shift);
	batch->nodes[batch->count] = page->node;
	batch->status[batch->count] = STATUS_UNTRIED;
	batch->count++;
	migrator->queued_bytes += folio_get_size(folio);
	return OUTCOME_MIGRATED;
}

static bool is_in_last_folio(const struct migrator *migrator, const struct move *page)
{
	return migrator->last_checked.page.process == page->process &&
	       migrator->last_checked.page.node == page->node &&
	       folio_maps_address(&migrator->last_checked.folio, page->addr);
}

static int queue_page(struct migrator *migrator, struct page_batch *batch, const struct move *page,
		      int source_node)
{
	enum outcome outcome = check_page(migrator, page, source_node);

	if (is_in_last_folio(migrator, page)) {
		outcome = migrator->last_checked.outcome;
	} else if (outcome == OUTCOME_MIGRATED) {
		if (migrator->quota_bytes &&
		    migrator->migrated_bytes + migrator->queued_bytes >= migrator->quota_bytes)
			return migrator->deferred ? move_list_add(migrator->deferred, page) : 0;
		outcome = queue_folio(migrator, batch, page, source_node);
		migrator->last_checked.outcome = outcome;
	}
	if (outcome != OUTCOME_MIGRATED)
		record_outcome(migrator, page, MAX(source_node, NO_NODE), outcome);
	return 0;
}

/* Records @outcome for each mapped page of a folio of the current batch. */
static void finish_migration(struct migrator *migrator, const struct migration *migration,
			     enum outcome outcome)
{
	const struct folio *folio = &migration->folio;
	struct move page = migrator->pages[0];
	int freed_node = outcome == OUTCOME_MIGRATED ? migration->source_node : page.node;

	release_capacity(&migrator->capacity.nodes[freed_node], migration);
	if (outcome == OUTCOME_MIGRATED)
		migrator->migrated_bytes += folio_get_size(folio);
	page.shift = folio->shift;
	for (uint64_t i = 0; i < folio->page_count; i++) {
		page.addr = folio->addr + (i << folio->shift);
		if (isset(folio->mapped, i))
			record_outcome(migrator, &page, migration->source_node, outcome);
	}
}

/*
 * Records the nodes of the other pages in each block in which @batch has a base page. Returns the
 * number of snapshots.
 */
static size_t take_snapshots(struct migrator *migrator, const struct process *process,
			     const struct page_batch *batch)
{
	struct block_snapshot *snapshot = NULL;
	size_t count = 0;

	for (size_t i = 0; i < batch->count; i++) {
		uint64_t addr = (uintptr_t)batch->addrs[i];
		uint64_t block_addr = align_to_page(addr, BLOCK_SHIFT);

		if (migrator->migrations[i].folio.shift != BASE_SHIFT)
			continue;
		if (!snapshot || snapshot->addr != block_addr) {
			snapshot = &migrator->snapshots[count];
			snapshot->addr = block_addr;
			if (memory_query_range(&migrator->memory, process, block_addr, BASE_SHIFT,
					       BLOCK_PAGES, snapshot->nodes))
				break;
			count++;
		}
		snapshot->nodes[(addr - block_addr) >> BASE_SHIFT] = NO_NODE;
	}
	return count;
}

/* Counts the pages of @snapshot that have migrated as part of a large folio. */
static void compare_snapshot(struct migrator *migrator, const struct process *process,
			     const struct block_snapshot *snapshot)
{
	int target_node = migrator->pages[0].node;
	int nodes[BLOCK_PAGES];

	if (memory_query_range(&migrator->memory, process, snapshot->addr, BASE_SHIFT, BLOCK_PAGES,
			       nodes))
		return;
	for (uint64_t i = 0; i < BLOCK_PAGES; i++) {
		struct migration migration = { .source_node = snapshot->nodes[i], .pool = NO_POOL };

		if (snapshot->nodes[i] < 0 || snapshot->nodes[i] == target_node ||
		    nodes[i] != target_node)
			continue;
		migration.folio = folio_from_page(snapshot->addr + (i << BASE_SHIFT), BASE_SHIFT);
		migrator->capacity.nodes[target_node].free_bytes -= (int64_t)BASE_PAGE_SIZE;
		finish_migration(migrator, &migration, OUTCOME_MIGRATED);
	}
}

/* The free pages that @batch needs, if it uses page cache that requires proactive reclaim. */
static int64_t get_reclaim_goal(const struct migrator *migrator, const struct page_batch *batch)
{
	const struct node_capacity *node = &migrator->capacity.nodes[batch->nodes[0]];
	int64_t bytes = 0;

	for (size_t i = 0; node->free_bytes < node->proactive_bytes && i < batch->count; i++)
		if (migrator->migrations[i].pool == NO_POOL)
			bytes += (int64_t)folio_get_size(&migrator->migrations[i].folio);
	return bytes;
}

static void migrate_batch(struct migrator *migrator, struct process *process,
			  struct page_batch *batch)
{
	const struct memory *memory = &migrator->memory;
	size_t snapshot_count = 0;
	int error = 0;

	if (!migrator->has_folio_info && !migrator_is_dry_run(migrator))
		snapshot_count = take_snapshots(migrator, process, batch);
	batch->reclaim_goal_bytes = get_reclaim_goal(migrator, batch);
	if (memory->ops->move_pages(memory->context, process, batch))
		error = get_error_code();
	for (size_t i = 0; i < batch->count; i++) {
		enum outcome outcome = OUTCOME_MIGRATED;

		if (batch->status[i] != batch->nodes[i])
			outcome = classify_page_status(batch->status[i], error);
		finish_migration(migrator, &migrator->migrations[i], outcome);
	}
	for (size_t i = 0; i < snapshot_count; i++)
		compare_snapshot(migrator, process, &migrator->snapshots[i]);
}

/* Checks and migrates the requested pages, of which there is at least one. */
static int flush_pages(struct migrator *migrator)
{
	const struct memory *memory = &migrator->memory;
	struct process *process = get_process(migrator, &migrator->pages[0]);
	size_t page_count = migrator->page_count;
	int source_nodes[MIGRATE_BATCH_PAGES];
	struct page_batch batch;
	int result = 0;

	migrator->page_count = 0;
	migrator->block_count = 0;
	for (size_t i = 0; i < page_count; i++)
		batch.addrs[i] = (void *)migrator->pages[i].addr;
	if (memory->ops->read_constraints(memory->context, migrator->processes, process, 0) ||
	    memory->ops->query_nodes(memory->context, process, page_count, batch.addrs,
				     source_nodes)) {
		enum outcome outcome = classify_process_error(get_error_code());

		for (size_t i = 0; i < page_count; i++)
			record_outcome(migrator, &migrator->pages[i], NO_NODE, outcome);
		return 0;
	}

	batch.count = 0;
	batch.migrate_shared = migrator->processes->migrate_shared;
	migrator->queued_bytes = 0;
	for (size_t i = 0; i < page_count && !result; i++)
		result = queue_page(migrator, &batch, &migrator->pages[i], source_nodes[i]);
	if (batch.count)
		migrate_batch(migrator, process, &batch);
	return result;
}

/* The most blocks in a batch. Without folio information, any page may migrate its whole block. */
static size_t get_max_blocks(const struct migrator *migrator)
{
	uint64_t bound = UINT64_MAX;

	if (migrator->has_folio_info)
		return MIGRATE_BATCH_PAGES;
	if (migrator->limit_bytes)
		bound = migrator->limit_bytes;
	if (migrator->quota_bytes)
		bound = MIN(bound, migrator->quota_bytes);
	if (bound <= migrator->migrated_bytes)
		return SNAPSHOT_BLOCKS;		/* nothing more migrates */
	return MIN((bound - migrator->migrated_bytes) >> BLOCK_SHIFT, SNAPSHOT_BLOCKS);
}

static int add_page(struct migrator *migrator, const struct move *page)
{
	bool starts_block = true;

	if (migrator->page_count) {
		const struct move *previous = &migrator->pages[migrator->page_count - 1];
		bool is_full = migrator->page_count == MIGRATE_BATCH_PAGES;

		starts_block = !is_same_block(previous->addr, page->addr);
		if (starts_block && migrator->block_count >= get_max_blocks(migrator))
			is_full = true;
		if ((is_full || previous->process != page->process) && flush_pages(migrator))
			return -1;
	}
	if (starts_block || !migrator->page_count)
		migrator->block_count++;
	migrator->pages[migrator->page_count++] = *page;
	return 0;
}

static int add_pages(struct migrator *migrator, const struct move *move)
{
	struct move page = *move;

	page.page_count = 1;
	for (uint64_t i = 0; i < move->page_count; i++) {
		page.addr = move->addr + (i << move->shift);
		if (add_page(migrator, &page))
			return -1;
	}
	return 0;
}

/* Whether the 2 MB at @addr are no longer one huge page, so that only a part would migrate. */
static bool is_split(const struct migrator *migrator, const struct process *process, uint64_t addr)
{
	const struct memory *memory = &migrator->memory;
	struct folio folio;

	if (!migrator->has_folio_info ||
	    !memory->ops->find_folio(memory->context, process, addr, &folio))
		return false;
	for (uint64_t offset = 0; offset < BLOCK_BYTES; offset += BASE_PAGE_SIZE)
		if (!folio_maps_address(&folio, addr + offset))
			return true;
	return false;
}

static int add_move(struct migrator *migrator, const struct move *move)
{
	const struct process *process = get_process(migrator, move);

	if (move->shift != BLOCK_SHIFT)
		return add_pages(migrator, move);
	for (uint64_t i = 0; i < move->page_count; i++) {
		struct move block = *move;

		block.addr += i << BLOCK_SHIFT;
		block.shift = is_split(migrator, process, block.addr) ? BASE_SHIFT : BLOCK_SHIFT;
		block.page_count = BLOCK_BYTES >> block.shift;
		if (add_pages(migrator, &block))
			return -1;
	}
	return 0;
}

/* Migrates those of @moves whose target is @node. */
static int migrate_to_node(struct migrator *migrator, const struct move_list *moves, int node)
{
	for (size_t i = 0; i < moves->count; i++)
		if (moves->items[i].node == node && add_move(migrator, &moves->items[i]))
			return -1;
	return migrator->page_count ? flush_pages(migrator) : 0;
}

int migrator_run(struct migrator *migrator, struct move_list *moves)
{
	const struct memory *memory = &migrator->memory;
	struct nodeset targets = { 0 };
	uint64_t start_cpu_ns;
	int result = 0;

	if (!moves->count)
		return 0;
	start_cpu_ns = memory->ops->get_cpu_time_ns(memory->context);
	migrator->has_folio_info = memory->ops->begin_run(memory->context);
	/* A caller that defers pages works through one list, in which a folio may span two runs. */
	if (!migrator->deferred)
		migrator->last_checked.folio.page_count = 0;
	move_list_sort_by_address(moves);
	for (size_t i = 0; i < moves->count; i++)
		setbit(targets.bits, moves->items[i].node);
	for (int node = 0; node < MAX_NODES && !result; node++)
		if (nodeset_has(&targets, node))
			result = migrate_to_node(migrator, moves, node);
	migrator->last_run_end_ns = memory->ops->end_run(memory->context);
	migrator->cpu_time_ns += memory->ops->get_cpu_time_ns(memory->context) - start_cpu_ns;
	return result;
}
