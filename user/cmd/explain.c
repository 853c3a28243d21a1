// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cpu/event-notes.h"
#include "cpu/event-parser.h"
#include "cpu/offcore.h"
#include "output/escape.h"
#include "output/wrap.h"
#include "ui/explain.h"

#define BIT_SEPARATORS "+|, \t\r\n"

enum number_kind { AS_INFERRED, AS_MASK, AS_SOURCE, AS_DATA_SRC, AS_EVENT };

static const struct generation *gen;
static enum number_kind requested_kind;
static enum table_format format;
static bool list, list_all;

static const char *const number_kind_names[] = { NULL, "mask", "source", "data_src", "event" };

static int parse_cpu_option(const char *value, void *unused)
{
	gen = generation_find_by_name(value);
	return gen ? 0 : -1;
}

static const char *get_cpu_choice(size_t index)
{
	return index < NR_GENERATIONS ? generations[index].id : NULL;
}

static const struct option_spec option_table[] = {
	OPT_CALLBACK(0, "cpu", "NAME", parse_cpu_option, NULL,
		     "nhm, wsm, snb, ivb, hsx, bdx, skx, clx, icx, spr, emr, gnr or srf (default: this CPU)",
		     .get_choice = get_cpu_choice),
	OPT_CHOICE(0, "as", "KIND", &requested_kind, number_kind_names,
		   "interpret a number as a mask, source, data_src or event"),
	OPT_FLAG(0, "list", &list, "list the events that memhop uses and describes"),
	OPT_FLAG(0, "list-all", &list_all,
		 "list those, and every other core event of Intel's lists", .given = &list),
	OPT_FORMAT(&format, "the format of a list: table (default), csv or json"),
	OPT_HEADING("SUBJECT is one of:"),
	OPT_OPERAND("an event", NULL, "L2_RQSTS.ALL_RFO, mem_load_retired.l3_miss:pp, r02d3, _PS"),
	OPT_OPERAND("an offcore mask", NULL,
		    "0x078C000001, or demand_data_rd+local_dram+snoop_any; see 'offcore'"),
	OPT_OPERAND("a data source", NULL, "a PEBS code such as 0xb, or a perf data_src value"),
	OPT_OPERAND("a metric of stat", NULL, "dram_bound_pct, or a section such as topdown"),
	OPT_END
};

static int report_missing_cpu(const char *text)
{
	return set_error(ENODEV, "the meaning of '%s' depends on the CPU, and memhop does not know this one; give --cpu, such as --cpu skx",
			 text);
}

/* A 16-bit number is ambiguous, so a match in the catalog has precedence. */
static enum number_kind infer_number_kind(uint64_t number)
{
	if (number <= UINT8_MAX)
		return AS_SOURCE;
	for_each_event_desc(desc, get_generation_mask(gen))
		if (desc->offcore_mask == number || desc->config == number)
			return desc->offcore_mask ? AS_MASK : AS_EVENT;
	if (gen && gen->bit & (NHM | WSM) && number <= UINT16_MAX)
		return AS_MASK;
	/* libpfm4 prints an event with its enable, interrupt and mode bits. */
	if (number <= UINT16_MAX || (number <= UINT32_MAX && (number >> 16 & 0xff) == 0x53))
		return AS_EVENT;
	return is_valid_data_src(number) ? AS_DATA_SRC : AS_MASK;
}

static int explain_number(const char *text, uint64_t number)
{
	enum number_kind kind = requested_kind ?: infer_number_kind(number);
	char raw_event[32];

	if (kind == AS_DATA_SRC) {
		explain_data_src(number);
		if (requested_kind == AS_INFERRED)
			print_diagnostic("read as perf's data_src; --as mask reads it as an offcore mask");
		return 0;
	}
	if (!gen)
		return report_missing_cpu(text);
	if (kind == AS_EVENT) {
		snprintf(raw_event, sizeof(raw_event), "r%jx", (uintmax_t)number);
		explain_event(gen, raw_event);
	} else if (kind == AS_MASK) {
		explain_mask(gen, number);
	} else {
		explain_source(gen, number);
	}
	return 0;
}

static const struct offcore_bits *find_offcore_name(const char *name)
{
	for (const struct offcore_bits *bits = offcore_names; bits->name; bits++)
		if (bits->generations & get_generation_mask(gen) && name_equals(name, bits->name))
			return bits;
	return NULL;
}

/*
 * Adds the bits that @text names to @mask, and returns the number of valid names.
 * Sets @unknown_token to the first invalid name.
 */
static int parse_bit_names(char *text, uint64_t *mask, const char **unknown_token)
{
	int name_count = 0;

	while (text) {
		const char *token = strsep(&text, BIT_SEPARATORS);
		const struct offcore_bits *bits = find_offcore_name(token);

		if (bits) {
			*mask |= bits->mask;
			name_count++;
		} else if (*token && !*unknown_token) {
			*unknown_token = token;
		}
	}
	return name_count;
}

static int report_unknown_bit(const char *word)
{
	struct suggestions suggestions = { .input = word };

	for (const struct offcore_bits *bits = offcore_names; bits->name; bits++)
		if (bits->generations & gen->bit)
			suggestions_add(&suggestions, bits->name);
	return set_error(ENOENT, "'%s' is not a bit of an offcore mask on %s%s", word, gen->name,
			 *suggestions_format(&suggestions) ? suggestions.text : "; 'memhop explain offcore' lists them");
}

static int list_offcore_bits(const char *text)
{
	if (!gen)
		return report_missing_cpu(text);
	print_wrapped(NULL, "The names for an offcore mask on %s. Join them with + to build a mask.",
		      gen->name);
	for (const struct offcore_bits *bits = offcore_names; bits->name; bits++)
		if (bits->generations & gen->bit)
			printf("  0x%010jX  %-8s  %-20s  %s\n", (uintmax_t)bits->mask,
			       offcore_get_field_name(gen, __builtin_ctzll(bits->mask)), bits->name,
			       bits->description);
	return 0;
}

static int report_unknown_subject(const char *text)
{
	struct suggestions suggestions = { .input = text };
	char name[EVENT_NAME_MAX];
	struct parsed_event event;

	/* If @text is malformed rather than misspelled, event_parse() sets the better error. */
	event_find_desc(name, text, &event);
	if (!*name || strchr(text, '/'))
		return event_parse(gen ?: generations, text, &event);
	event_suggest_names(&suggestions, get_generation_mask(gen));
	for (const struct metric *metric = metrics; metric->group != GROUP_INTERNAL; metric++)
		suggestions_add(&suggestions, metric->name);
	if (!*suggestions_format(&suggestions))
		event_suggest_names(&suggestions, ALL_GENS);
	return set_error(ENOENT, "'%s' is not an event, a metric or a mask that memhop knows%s",
			 text,
			 *suggestions_format(&suggestions) ? suggestions.text :
							     "; see 'memhop explain --list-all'");
}

/* perf script prints data_src in hexadecimal without 0x, and its Python scripts use decimal. */
static bool parse_subject_number(const char *text, uint64_t *number)
{
	bool may_be_data_src = requested_kind == AS_INFERRED || requested_kind == AS_DATA_SRC;
	uint64_t decimal;

	if (!event_parse_number(text, 16, number))
		return false;
	if (!event_parse_number(text, 10, &decimal))
		return true;
	if (decimal <= UINT8_MAX ||
	    (may_be_data_src && is_valid_data_src(decimal) && !is_valid_data_src(*number)))
		*number = decimal;
	return true;
}

/* Without --as mask, @text is a mask only if it has a separator and at least one valid name. */
static int explain_bit_names(const char *text)
{
	const char *unknown_token = NULL;
	uint64_t mask = 0;
	int name_count = parse_bit_names(strdupa(text), &mask, &unknown_token);

	if (requested_kind != AS_MASK && (!name_count || !strpbrk(text, BIT_SEPARATORS)))
		return report_unknown_subject(text);
	if (!gen)
		return report_missing_cpu(text);
	if (unknown_token)
		return report_unknown_bit(unknown_token);
	explain_mask(gen, mask);
	return 0;
}

static int explain_subject(const char *text)
{
	uint64_t number;

	if (parse_subject_number(text, &number))
		return explain_number(text, number);
	if (name_equals(text, "_PS") || name_equals(text, "precise") || name_equals(text, "PEBS")) {
		print_wrapped(NULL, "%s", precise_suffix_note);
		return 0;
	}
	if (name_equals(text, "offcore") || name_equals(text, "OFFCORE_RESPONSE"))
		return list_offcore_bits(text);
	if (requested_kind != AS_MASK &&
	    (explain_metric(gen, text) || explain_event(gen, text) ||
	     explain_event_family(gen, text)))
		return 0;
	return explain_bit_names(text);
}

/* Several arguments form one subject, such as the names of a mask's bits. */
static int join_arguments(char text[EVENT_NAME_MAX], char **words)
{
	char joined[2 * EVENT_NAME_MAX] = "";

	for (; *words; words++)
		snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), " %s", *words);
	return name_trim(text, joined);
}

static int run_explain(int argc, char **argv)
{
	char text[EVENT_NAME_MAX];
	struct cpuid_info cpu;
	bool failed;

	read_cpuid_info(&cpu);
	if (!gen)
		gen = generation_find(&cpu);
	if (list ? argc > 0 : !argc || format != FORMAT_TABLE) {
		print_diagnostic("specify an event, a metric or a number, or --list; --format requires --list");
		return EXIT_USAGE;
	}
	if (list)
		failed = explain_event_list(gen, list_all, format);
	else
		failed = join_arguments(text, argv) || explain_subject(text);
	return failed ? report_last_error(EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command explain_command = {
	.name = "explain",
	.purpose = "describe an event, an offcore mask, a data source code or a metric",
	.synopsis = { "[OPTION]... SUBJECT", "[OPTION]... --list" },
	.description = "Needs no PMU, privilege or module.",
	.option_table = option_table,
	.operand_name = "EVENTS",
	.run = run_explain,
};
