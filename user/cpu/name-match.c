// SPDX-License-Identifier: LGPL-2.1-or-later
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cpu/catalog.h"
#include "cpu/name-match.h"

int name_trim(char trimmed[EVENT_NAME_MAX], const char *text)
{
	return copy_trimmed(trimmed, EVENT_NAME_MAX, text, strlen(text));
}

struct synonym {
	const char *text, *replacement;
};

/* Returns the synonym with which @text starts, or NULL. */
static const struct synonym *find_synonym(const char *text)
{
	static const struct synonym synonyms[] = {
		{ "OFFCORE_RESPONSE_0", "OCR" }, { "OFFCORE_RESPONSE_1", "OCR" },
		{ "OFFCORE_RESPONSE", "OCR" }, { "request=", "" }, { "response=", "" },
	};

	/* Every synonym starts with one of these letters, which avoids most comparisons. */
	if (!strchr("OoRr", *text))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (!strncasecmp(text, synonyms[i].text, strlen(synonyms[i].text)))
			return &synonyms[i];
	return NULL;
}

size_t name_make_key(char key[EVENT_NAME_MAX], const char *name)
{
	char *end = key;

	while (*name && end < key + EVENT_NAME_MAX - sizeof("OCR")) {
		const struct synonym *synonym = find_synonym(name);

		if (synonym) {
			end = stpcpy(end, synonym->replacement);
			name += strlen(synonym->text);
		} else if (strchr(".:_- ", *name)) {
			name++;
		} else {
			*end++ = (char)toupper((unsigned char)*name++);
		}
	}
	*end = '\0';
	return end - key;
}

bool name_starts_with(const char *name, const char *prefix)
{
	char name_key[EVENT_NAME_MAX], prefix_key[EVENT_NAME_MAX];
	size_t length = name_make_key(prefix_key, prefix);

	return length && name_make_key(name_key, name) >= length &&
	       !memcmp(name_key, prefix_key, length);
}

bool name_equals(const char *a, const char *b)
{
	return name_starts_with(a, b) && name_starts_with(b, a);
}

const struct generation *generation_find_by_name(const char *text)
{
	char name[EVENT_NAME_MAX], ids[NR_GENERATIONS * 8] = "", *end = ids;

	if (name_trim(name, text))
		return NULL;
	for_each_generation(gen, ALL_GENS) {
		if (name_equals(name, gen->id) || name_equals(name, gen->pfm_name) ||
		    (strlen(name) >= 3 && name_starts_with(gen->name, name)))
			return gen;
		end = stpcpy(stpcpy(end, end > ids ? ", " : ""), gen->id);
	}
	store_error(EINVAL, "'%s' is not one of: %s", name, ids);
	return NULL;
}

/* The smallest Levenshtein distance between @input and any substring of @name. */
static unsigned int get_edit_distance(const char *input, const char *name, size_t length)
{
	unsigned int row[EVENT_NAME_MAX] = { 0 }, min_distance = UINT16_MAX;

	for (; *input; input++) {
		unsigned int diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			unsigned int substitution_cost = diagonal + (*input != name[i - 1]);

			diagonal = row[i];
			row[i] = MIN(substitution_cost, MIN(row[i], row[i - 1]) + 1);
		}
	}
	for (size_t i = 0; i <= length; i++)
		min_distance = MIN(min_distance, row[i]);
	return min_distance;
}

void suggestions_add(struct suggestions *suggestions, const char *name)
{
	char input[EVENT_NAME_MAX], key[EVENT_NAME_MAX];
	size_t input_length = name_make_key(input, suggestions->input),
	       length = name_make_key(key, name);
	unsigned int distance = get_edit_distance(input, key, length);

	if (input_length < 3 || distance > input_length / 4)
		return;
	/* At equal edit distance, prefer the shorter name. */
	distance = distance * EVENT_NAME_MAX + (unsigned int)length;
	for (int i = 0; i < MAX_SUGGESTIONS; i++) {
		if (suggestions->best[i].name && name_equals(suggestions->best[i].name, name))
			return;
		if (suggestions->best[i].name && suggestions->best[i].distance <= distance)
			continue;
		memmove(suggestions->best + i + 1, suggestions->best + i,
			(MAX_SUGGESTIONS - 1 - i) * sizeof(*suggestions->best));
		suggestions->best[i].name = name;
		suggestions->best[i].distance = distance;
		return;
	}
}

const char *suggestions_format(struct suggestions *suggestions)
{
	char *end = suggestions->text;

	for (int i = 0; i < MAX_SUGGESTIONS && suggestions->best[i].name; i++)
		end = stpcpy(stpcpy(end, i ? " or " : "; did you mean "),
			     suggestions->best[i].name);
	stpcpy(end, end > suggestions->text ? "?" : "");
	return suggestions->text;
}
