// SPDX-License-Identifier: GPL-2.0-only
/* Explains and lists events. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/event-notes.h"
#include "cpu/pfm.h"
#include "output/wrap.h"
#include "ui/explain.h"

#define ENCODING_TEXT_MAX 128

/* The config bits of the terms event, umask, edge, inv and cmask. */
#define TERM_BITS 0xff84ffffULL

const char *format_generations(unsigned int gen_mask, char text[GENERATION_LIST_MAX])
{
	char *end = text;

	*end = '\0';
	for_each_generation(gen, gen_mask) {
		bool has_previous = gen_mask & (gen->bit >> 1);
		bool has_next = gen_mask & (gen->bit << 1);
		bool ends_range = has_previous && gen_mask & (gen->bit >> 2);

		if (has_previous && has_next)
			continue;
		if (end > text)
			end = stpcpy(end, ends_range ? " to " : ", ");
		end = stpcpy(end, gen->id);
	}
	return text;
}

/* Formats @encoding in the syntax of perf and -e. Returns @text. */
static const char *format_encoding(const struct generation *gen, const struct encoding *encoding,
				   char text[ENCODING_TEXT_MAX])
{
	uint64_t config = encoding->config;
	char *end = text;

	if (encoding->type != PERF_TYPE_RAW) {
		sprintf(text, "perf's type %u, config %#" PRIx64, encoding->type, config);
		return text;
	}
	if (config & ~TERM_BITS) {
		end += sprintf(end, "cpu/config=%#" PRIx64, config);
	} else {
		end += sprintf(end, "cpu/event=0x%02x,umask=0x%02x%s%s", (uint8_t)config,
			       (uint8_t)(config >> 8), config >> 18 & 1 ? ",edge" : "",
			       config >> 23 & 1 ? ",inv" : "");
		if (config >> 24)
			end += sprintf(end, ",cmask=%u", (uint8_t)(config >> 24));
	}
	if (!encoding->config1)
		sprintf(end, "/ or r%04" PRIx64, config);
	else if (catalog_is_offcore(gen, config))
		sprintf(end, ",offcore_rsp=%#" PRIx64 "/", encoding->config1);
	else if (config == catalog_find(gen, "MEM_LOADS")->config)
		sprintf(end, ",ldlat=%" PRIu64 "/", encoding->config1);
	else
		sprintf(end, ",config1=%#" PRIx64 "/", encoding->config1);
	return text;
}

static const char *describe_precision(unsigned int flags)
{
	if (flags & ADDRESS)
		return flags & PRECISE ? "precise, with a data address" :
					 "has a data address, though not listed as precise";
	if (flags & ADDRESS_UNKNOWN)
		return "precise; libpfm4 does not say whether it has a data address";
	return flags & PRECISE ? "precise, but with no data address" :
				 "not listed as precise, no data address";
}

/* Prints @label with the generations and name of an event, and its encoding on the next line. */
static void print_encoding(const char *label, const struct generation *gen, unsigned int gen_mask,
			   const char *name, const struct encoding *encoding, unsigned int flags)
{
	char gen_list[GENERATION_LIST_MAX], text[ENCODING_TEXT_MAX];

	print_wrapped(label, "%s: %s", format_generations(gen_mask, gen_list), name);
	print_wrapped("", "%s; %s", format_encoding(gen, encoding, text),
		      describe_precision(flags));
}

/* Returns the generations of @gen_mask to which a printed note applies. */
static unsigned int print_notes(const char *label, const char *alias, enum event_note_kind kind,
				unsigned int gen_mask, bool show_generations)
{
	const struct event_note *note = NULL;
	char gen_list[GENERATION_LIST_MAX];
	unsigned int covered_mask = 0;

	while ((note = event_note_find_next(note, alias, kind, gen_mask))) {
		if (show_generations && (note->generations != ALL_GENS || kind == NOTE_ALTERNATIVE))
			print_wrapped(label, "(%s) %s",
				      format_generations(note->generations & gen_mask, gen_list),
				      note->text);
		else
			print_wrapped(label, "%s", note->text);
		covered_mask |= note->generations & gen_mask;
	}
	return covered_mask;
}

/* Prints each distinct encoding that @desc has on the generations of @gen_mask. */
static void print_encodings(const char *label, const struct event_desc *desc, unsigned int gen_mask)
{
	for_each_generation(gen, ALL_GENS) {
		struct encoding encoding = catalog_encode(gen, desc);
		unsigned int same_mask = 0;

		if (!(gen_mask & gen->bit))
			continue;
		for_each_generation(other, gen_mask)
			if (catalog_encode(other, desc).config == encoding.config)
				same_mask |= other->bit;
		print_encoding(label, gen, same_mask, get_event_desc_name(desc), &encoding,
			       desc->flags);
		gen_mask &= ~same_mask;
	}
}

/*
 * Prints the event @alias, or an alternative to it, for each generation of @gen_mask. Returns the
 * generations that have the event.
 */
static unsigned int print_equivalents(const char *alias, unsigned int gen_mask,
				      bool show_generations)
{
	unsigned int remaining = gen_mask, uncovered_mask;
	char gen_list[GENERATION_LIST_MAX];

	for_each_event_desc(desc, remaining) {
		if (strcmp(desc->alias, alias) != 0)
			continue;
		print_encodings("Equivalent", desc, desc->generations & remaining);
		remaining &= ~desc->generations;
	}
	uncovered_mask = remaining & ~print_notes("Instead", alias, NOTE_ALTERNATIVE, remaining,
						  show_generations);
	if (uncovered_mask)
		print_wrapped("Instead", "memhop knows no equivalent on %s.",
			      format_generations(uncovered_mask, gen_list));
	return gen_mask & ~remaining;
}

static void print_suffix(const struct parsed_event *event)
{
	if (event->requests_precise)
		print_wrapped("Suffix", "%s", precise_suffix_note);
}

/* @event was parsed for @gen, and is the same on all generations of @gen_mask. */
static void print_parsed_event(const struct generation *gen, unsigned int gen_mask,
			       struct parsed_event *event)
{
	const struct event_desc *desc = event->desc;
	const char *name = event->intel_event ? event->intel_event->name : event->name;
	char gen_list[GENERATION_LIST_MAX], text[ENCODING_TEXT_MAX];

	print_wrapped(NULL, "%s on %s", desc ? get_event_desc_name(desc) : name,
		      gen_mask == gen->bit ? gen->name : format_generations(gen_mask, gen_list));
	pfm_add_description(gen, event);
	if (desc)
		print_notes("Counts", desc->alias, NOTE_DESCRIPTION, gen_mask, false);
	else if (*event->description)
		print_wrapped("Counts", "From libpfm4: %s", event->description);
	else if (!(event->flags & OFFCORE))
		print_wrapped("Counts", "memhop has no description of this encoding.");
	print_wrapped("Encoding", "%s", format_encoding(gen, &event->encoding, text));
	if (desc || event->intel_event || event->flags || *event->description)
		print_wrapped("Sampling", "%s", describe_precision(event->flags));
	if (desc) {
		print_wrapped("Role", "%s, in formulas and for -e on any generation", desc->alias);
		print_notes("Caveat", desc->alias, NOTE_CAVEAT, gen_mask, gen_mask != gen->bit);
	}
	print_suffix(event);
	if (event->flags & OFFCORE && event->encoding.config1) {
		putchar('\n');
		explain_mask(gen, event->encoding.config1);
	}
}

/* A CPU can have unlisted events, so this does not claim that @gen lacks @name. */
static void print_missing_heading(const struct generation *gen, const char *name)
{
	print_wrapped(NULL, "memhop has no encoding of %s for %s", name, gen->name);
}

/* Prints the encodings of @name in Intel's lists. Returns the generations that have one. */
static unsigned int print_intel_encodings(const char *name, unsigned int gen_mask)
{
	unsigned int printed_mask = 0;

	for_each_generation(gen, gen_mask & ~printed_mask) {
		const struct intel_event *intel_event = intel_event_find(gen->bit, name);
		struct encoding encoding = { .type = PERF_TYPE_RAW };

		if (!intel_event)
			continue;
		encoding.config = intel_event->config;
		encoding.config1 = intel_event->config1;
		print_encoding("Found on", gen, intel_event->generations & gen_mask,
			       intel_event->name, &encoding, intel_event->flags);
		printed_mask |= intel_event->generations & gen_mask;
	}
	return printed_mask;
}

/* Explains a catalog event that is unknown on @gen, or on all generations if @gen is NULL. */
static void print_catalog_event(const struct generation *gen, const struct event_desc *named_desc,
				const struct parsed_event *event)
{
	bool is_alias = !named_desc->name || name_equals(event->name, named_desc->alias);
	const char *name = is_alias ? named_desc->alias : named_desc->name;
	unsigned int covered_mask = 0;

	if (gen)
		print_missing_heading(gen, name);
	else
		print_wrapped(NULL, "%s, on each generation (--cpu selects one)", name);
	print_notes("Counts", named_desc->alias, NOTE_DESCRIPTION, ALL_GENS, false);
	for_each_event_desc(desc, ~covered_mask) {
		if (strcmp(is_alias ? desc->alias : get_event_desc_name(desc), name) != 0)
			continue;
		print_encodings("Found on", desc, desc->generations & ~covered_mask);
		covered_mask |= desc->generations;
	}
	if (!is_alias)
		covered_mask |= print_intel_encodings(name, ~covered_mask);
	covered_mask |= print_equivalents(named_desc->alias,
					  get_generation_mask(gen) & ~covered_mask, !gen);
	print_notes("Caveat", named_desc->alias, NOTE_CAVEAT,
		    covered_mask & get_generation_mask(gen), !gen);

	if (gen && !(named_desc->flags & OFFCORE)) {
		struct encoding encoding = catalog_encode(gen, named_desc);
		const struct event_desc *other = catalog_identify(gen, &encoding);

		if (other && strcmp(other->alias, named_desc->alias) != 0)
			print_wrapped("Caveat", "Here the encoding r%04x is %s.",
				      named_desc->config, get_event_desc_name(other));
	}
	print_suffix(event);
}

static bool is_same_event(const struct parsed_event *a, const struct parsed_event *b)
{
	return a->desc == b->desc && a->flags == b->flags &&
	       a->encoding.config == b->encoding.config &&
	       a->encoding.config1 == b->encoding.config1;
}

/* Prints the event once for each set of generations on which it is the same. */
static bool print_on_all_generations(const char *text)
{
	unsigned int printed_mask = 0;

	for_each_generation(gen, ~printed_mask) {
		struct parsed_event event, other;
		unsigned int same_mask = 0;

		if (event_parse(gen, text, &event))
			continue;
		/* The bits of an offcore mask have to be explained for each generation. */
		for_each_generation(candidate, event.flags & OFFCORE ? gen->bit : ~printed_mask)
			if (!event_parse(candidate, text, &other) && is_same_event(&event, &other))
				same_mask |= candidate->bit;
		if (printed_mask)
			putchar('\n');
		print_parsed_event(gen, same_mask, &event);
		printed_mask |= same_mask;
	}
	return printed_mask;
}

bool explain_event(const struct generation *gen, const char *text)
{
	const struct intel_event *intel_event;
	const struct event_desc *named_desc;
	char name[EVENT_NAME_MAX];
	struct parsed_event event;

	if (gen && !event_parse(gen, text, &event)) {
		print_parsed_event(gen, gen->bit, &event);
		return true;
	}
	named_desc = event_find_desc(name, text, &event);
	if (named_desc && (gen || !event.has_modified_fields)) {
		print_catalog_event(gen, named_desc, &event);
		return true;
	}
	if (!gen)
		return print_on_all_generations(text);
	intel_event = intel_event_find(ALL_GENS, name);
	if (!intel_event || intel_event_find(gen->bit, name))
		return false;
	print_missing_heading(gen, intel_event->name);
	return print_intel_encodings(name, ALL_GENS);
}

/* A family is the part of an event's name before the first dot, such as CYCLE_ACTIVITY. */
bool explain_event_family(const struct generation *gen, const char *text)
{
	char family[EVENT_NAME_MAX], gen_list[GENERATION_LIST_MAX];
	bool found = false;

	for_each_intel_event(event, get_generation_mask(gen)) {
		snprintf(family, sizeof(family), "%.*s", (int)strcspn(event->name, "."),
			 event->name);
		if (!name_equals(text, family))
			continue;
		if (!found)
			print_wrapped(NULL, "%s is a family of events. Intel lists these:", family);
		printf("  %s%s%s\n", event->name, gen ? "" : " on ",
		       gen ? "" : format_generations(event->generations, gen_list));
		found = true;
	}
	return found;
}

struct event_row {
	const struct generation *gen;
	const char *alias, *name;
	uint64_t config, config1;
	uint8_t flags;
};

struct event_rows {
	struct event_row *rows;
	size_t count, capacity;
};

static void fill_event_row(const void *source, size_t row, struct cell *cell)
{
	const struct event_row *item = (const struct event_row *)source + row;

	*cell++ = cell_text(item->gen->id);
	*cell++ = cell_text(item->alias);
	*cell++ = cell_hex(item->config);
	*cell++ = cell_if(item->config1, cell_hex(item->config1));
	*cell++ = cell_text(item->flags & PRECISE ? "yes" : "no");
	*cell++ = cell_text(item->flags & ADDRESS ? "yes" : "no");
	*cell = cell_text(item->name);
}

static int add_event_row(struct event_rows *list, struct event_row row)
{
	if (reserve_array(list->rows, list->capacity, list->count + 1))
		return -1;
	list->rows[list->count++] = row;
	return 0;
}

static bool is_in_catalog(const struct generation *gen, const char *name)
{
	for_each_event_desc(desc, gen->bit)
		if (desc->name && !strcmp(desc->name, name))
			return true;
	return false;
}

static int add_generation_rows(struct event_rows *list, const struct generation *gen, bool all)
{
	for_each_event_desc(desc, gen->bit) {
		struct event_row row = {
			gen, desc->alias, desc->name, catalog_encode(gen, desc).config,
			desc->offcore_mask, desc->flags
		};

		if (add_event_row(list, row))
			return -1;
	}
	if (!all)
		return 0;
	for_each_intel_event(event, gen->bit) {
		struct event_row row = {
			gen, NULL, event->name, event->config, event->config1, event->flags
		};

		if (!is_in_catalog(gen, event->name) && add_event_row(list, row))
			return -1;
	}
	return 0;
}

int explain_event_list(const struct generation *gen, bool all, enum table_format format)
{
	struct table table = { .fill_row = fill_event_row };
	struct event_rows list = { 0 };
	int result = 0;

	for_each_generation(candidate, get_generation_mask(gen))
		if (!result)
			result = add_generation_rows(&list, candidate, all);
	table_add_columns(&table, COLUMN_NAMES("cpu", "role", "config", "mask", "precise",
					       "address", "name"));
	table.source = list.rows;
	table.nr_rows = list.count;
	if (!result)
		result = table_print(&table, format);
	free(list.rows);
	return result;
}
