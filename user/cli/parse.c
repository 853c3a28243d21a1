// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/parse.h"
#include "util/range-list.h"

#define SPACES		" \t\r\n"
#define SEPARATORS	"," SPACES
#define DIGITS		"0123456789"
#define CPUMASK_DIGITS	8	/* of a word in Cpus_allowed */
#define WORD_MAX	64
#define MAX_SECONDS	1e9
#define MAX_SIZE_SHIFT	50
#define ROUNDING_ERROR	0.000001

struct unit {
	const char *name;
	double factor;
};

size_t get_trimmed_length(const char *text)
{
	size_t length = strlen(text);

	while (length && strchr(SPACES, text[length - 1]))
		length--;
	return length;
}

static int report_invalid(const char *word, const char *description)
{
	return set_error(EINVAL, "'%s' is not %s%s", word, description,
			 strchr(word, ',') ? "; write it without a comma" : "");
}

/* strtod() also accepts a sign, "inf" and "nan". */
static bool starts_number(const char *text)
{
	return isdigit((unsigned char)*text) || *text == '.';
}

/*
 * Reads a non-negative number and one of @units at *@cursor, and advances *@cursor past them.
 * Sets @value to their product, and returns the unit, or NULL if either is invalid.
 */
static const struct unit *read_quantity(char **cursor, const struct unit *units, double *value)
{
	char *start = *cursor, *end;
	size_t unit_length;

	*value = strtod(start, &end);
	if (end == start || !starts_number(start))
		return NULL;
	end += strspn(end, SPACES);
	unit_length = strcspn(end, DIGITS "." SPACES);
	*cursor = end + unit_length + strspn(end + unit_length, SPACES);
	for (; units->name; units++) {
		if (strlen(units->name) == unit_length &&
		    !strncasecmp(end, units->name, unit_length)) {
			*value *= units->factor;
			return units;
		}
	}
	return NULL;
}

static int parse_quantity(const char *text, const struct unit *units, const char *description,
			  double *value)
{
	char word[WORD_MAX], *cursor = word;

	if (copy_trimmed(word, sizeof(word), text, strlen(text)))
		return -1;
	if (!read_quantity(&cursor, units, value) || *cursor)
		return report_invalid(word, description);
	return 0;
}

int parse_number(const char *text, uint32_t min, uint32_t max, uint32_t *number)
{
	static const struct unit units[] = { { "", 1 }, { "k", 1e3 }, { "m", 1e6 }, { 0 } };
	double value;

	if (parse_quantity(text, units, "an integer", &value))
		return -1;
	if (value < min || value > max)
		return set_error(ERANGE, "%.15g is not between %u and %u", value, min, max);
	*number = (uint32_t)(value + 0.5);
	/* 10.000 is ambiguous, since some locales use the dot as a thousands separator. */
	if (fabs(value - *number) > ROUNDING_ERROR ||
	    (strchr(text, '.') && !strpbrk(text, "kKmMeE")))
		return set_error(EINVAL, "'%s' is not an integer", text);
	return 0;
}

struct duration {
	double seconds;
	double unit_seconds;	/* of its last unit, or 0 if it has none */
};

/* A number of seconds, or numbers with descending units, as in 1h30m. It may be 0. */
static int parse_components(const char *text, struct duration *duration)
{
	static const struct unit units[] = {
		{ "", 1 }, { "ms", 0.001 }, { "s", 1 }, { "sec", 1 }, { "m", 60 }, { "min", 60 },
		{ "h", 3600 }, { "d", 86400 }, { "w", 604800 }, { 0 }
	};
	char word[WORD_MAX], *cursor = word;

	*duration = (struct duration){ 0 };
	if (copy_trimmed(word, sizeof(word), text, strlen(text)))
		return -1;
	while (*cursor) {
		bool is_first = cursor == word;
		double seconds;
		const struct unit *unit = read_quantity(&cursor, units, &seconds);
		bool is_valid;

		/* strtod() would read the d of 0x1d as a digit. */
		if (!unit || strpbrk(word, "xX"))
			is_valid = false;
		else if (!*unit->name)
			is_valid = is_first && !*cursor;
		else
			is_valid = is_first || unit->factor < duration->unit_seconds;
		if (!is_valid)
			return report_invalid(word,
					      "a duration such as 10, 1.5s, 200ms, 1m30s or 7d");
		duration->seconds += seconds;
		duration->unit_seconds = *unit->name ? unit->factor : 0;
	}
	return 0;
}

static int convert_to_ns(double seconds, uint64_t *ns)
{
	if (seconds < 0.001 || seconds > MAX_SECONDS)
		return set_error(ERANGE, "%g seconds is not between 0.001 and %.0f", seconds,
				 MAX_SECONDS);
	*ns = (uint64_t)(seconds * NS_PER_SECOND);
	return 0;
}

int parse_duration(const char *text, uint64_t *ns)
{
	struct duration duration;

	if (parse_components(text, &duration))
		return -1;
	return convert_to_ns(duration.seconds, ns);
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, SPACES)];
}

/* Whether the range would be valid, and differ, if a bound without a unit took the other's. */
static bool has_ambiguous_unit(struct duration start, struct duration end)
{
	if (!start.seconds || !end.seconds)
		return false;
	if (start.unit_seconds && !end.unit_seconds)
		return start.unit_seconds != 1 && start.seconds < end.seconds * start.unit_seconds;
	if (!start.unit_seconds && end.unit_seconds)
		return end.unit_seconds != 1 && start.seconds * end.unit_seconds < end.seconds;
	return false;
}

int parse_time_range(const char *text, uint64_t *start_ns, uint64_t *end_ns)
{
	char *start_text = strndupa(text, 2UL * WORD_MAX), *end_text = strchr(start_text, '-');
	struct duration start = { 0 }, end = { 0 };

	if (!end_text || strchr(end_text + 1, '-') || text[strlen(start_text)])
		return set_error(EINVAL, "'%.60s' is not FROM-TO, such as 2-5, 500ms- or -1m",
				 text);
	*end_text++ = '\0';
	if (!is_blank(start_text) && parse_components(start_text, &start))
		return -1;
	if (!is_blank(end_text) && parse_components(end_text, &end))
		return -1;
	if (has_ambiguous_unit(start, end))
		return set_error(EINVAL,
				 "'%s' is ambiguous; give both bounds a unit, as in 1s-2m or 1m-2m",
				 text);
	*start_ns = 0;
	*end_ns = 0;
	if (start.seconds && convert_to_ns(start.seconds, start_ns))
		return -1;
	if (!is_blank(end_text) && convert_to_ns(end.seconds, end_ns))
		return -1;
	if (*end_ns && *end_ns <= *start_ns)
		return set_error(EINVAL, "'%s' ends before it begins", text);
	return 0;
}

/* Skips a unit such as K, Mi, GB or TiB at *@cursor. Returns its log2, or 0 if there is none. */
static int read_size_unit(char **cursor)
{
	static const char prefixes[] = "kmgt";
	char *text = *cursor;
	const char *prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;

	if (!prefix)
		return 0;
	text++;
	if (tolower((unsigned char)*text) == 'i')
		text++;
	if (tolower((unsigned char)*text) == 'b')
		text++;
	*cursor = text;
	return 10 * (int)(prefix - prefixes + 1);
}

int parse_size(const char *text, uint64_t *bytes)
{
	const char *number = text + strspn(text, SPACES);
	char *end;
	double value = strtod(number, &end);
	int shift;

	end += strspn(end, SPACES);
	shift = read_size_unit(&end);
	if (!starts_number(number) || !is_blank(end) || (!shift && value > 0))
		return set_error(EINVAL, "'%.60s' is not a size such as 512M or 1.5G", text);
	value = ldexp(value, shift);
	if (value > ldexp(1, MAX_SIZE_SHIFT))
		return set_error(ERANGE, "'%.60s' is more than 1024T", text);
	*bytes = (uint64_t)value;
	return 0;
}

int parse_percent(const char *text, uint32_t *millionths)
{
	static const struct unit units[] = { { "", 1 }, { "%", 1 }, { 0 } };
	double value;

	if (parse_quantity(text, units, "a percentage", &value))
		return -1;
	if (value < 0.001 || value > 100)
		return set_error(ERANGE, "%g%% is not between 0.001%% and 100%%", value);
	*millionths = (uint32_t)(value * 1e4 + 0.5);
	return 0;
}

int parse_choice(const char *text, const char *const *choices, size_t count, unsigned int *index)
{
	char word[WORD_MAX], list[256] = "";

	if (copy_trimmed(word, sizeof(word), text, strlen(text)))
		return -1;
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(list);

		if (!choices[i])
			continue;
		if (!strcasecmp(word, choices[i])) {
			*index = i;
			return 0;
		}
		snprintf(list + length, sizeof(list) - length, "%s%s", length ? ", " : "",
			 choices[i]);
	}
	return set_error(EINVAL, "'%s' is not one of: %s", word, list);
}

int parse_range(const char *item, const char *description, uint32_t limit, uint8_t *bits)
{
	char *range = strdupa(item);
	size_t length = 0;

	/* taskset takes 0x3, and /proc/PID/status prints 00000003, for CPUs 0 and 1. */
	if (!strncasecmp(item, "0x", 2) || (*item == '0' && strspn(item, DIGITS) >= CPUMASK_DIGITS))
		return set_error(EINVAL,
				 "'%s' could be a mask or a number; give a decimal list of %ss, such as 0,2-3",
				 item, description);
	/* An item of parse_list() has white space only around a hyphen. */
	for (const char *character = item; *character; character++)
		if (!strchr(SPACES, *character))
			range[length++] = *character;
	range[length] = '\0';
	if (*range_list_parse(range, bits, limit))
		return set_error(EINVAL, "'%s' is not a %s or an ascending range of %ss below %u",
				 item, description, description, limit);
	return 0;
}

/* The length of the item at @text. White space around a hyphen does not end it, as in "0 - 3". */
static size_t get_item_length(const char *text)
{
	size_t length = strcspn(text, SEPARATORS);

	while (text[length] && text[length] != ',') {
		size_t next = length + strspn(text + length, SPACES);

		if (text[length - 1] != '-' && text[next] != '-')
			break;
		length = next + strcspn(text + next, SEPARATORS);
	}
	return length;
}

int parse_list(const char *text, int (*parse_item)(const char *item, void *context), void *context)
{
	char item[WORD_MAX];

	text += strspn(text, SEPARATORS);
	do {
		size_t length = get_item_length(text);

		if (copy_trimmed(item, sizeof(item), text, length) ||
		    parse_item(item, context))
			return -1;
		text += length + strspn(text + length, SEPARATORS);
	} while (*text);
	return 0;
}
