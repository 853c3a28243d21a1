// SPDX-License-Identifier: GPL-2.0-only
/* The parsers of option values. */
#include <string.h>

#include "cli/parse.h"

#include "kselftest_harness.h"

#define SECONDS(count) ((uint64_t)((count) * NS_PER_SECOND))

struct valid_case {
	const char *text;
	uint64_t expected;
};

struct invalid_case {
	const char *text;
	int expected_code;
	const char *expected_message;	/* a substring */
};

#define for_each_case(item, cases) \
	for (typeof(&(cases)[0]) item = (cases); item < (cases) + ARRAY_SIZE(cases); item++)

static void check_valid_cases(struct __test_metadata *_metadata,
			      int (*parse)(const char *text, uint64_t *value),
			      const struct valid_case *cases)
{
	for (; cases->text; cases++) {
		uint64_t value = UINT64_MAX;

		EXPECT_EQ(0, parse(cases->text, &value))
			TH_LOG("'%s': %s", cases->text, get_error_message());
		EXPECT_EQ(cases->expected, value)
			TH_LOG("'%s'", cases->text);
	}
}

static void check_invalid_cases(struct __test_metadata *_metadata,
				int (*parse)(const char *text, uint64_t *value),
				const struct invalid_case *cases)
{
	for (; cases->text; cases++) {
		uint64_t value;

		EXPECT_EQ(-1, parse(cases->text, &value))
			TH_LOG("'%s' is accepted", cases->text);
		EXPECT_EQ(cases->expected_code, get_error_code())
			TH_LOG("'%s'", cases->text);
		EXPECT_NE(NULL, strstr(get_error_message(), cases->expected_message))
			TH_LOG("'%s': %s", cases->text, get_error_message());
	}
}

#define EXPECT_VALID(parse, ...) \
	check_valid_cases(_metadata, parse, (const struct valid_case[]){ __VA_ARGS__, { 0 } })
#define EXPECT_INVALID(parse, ...) \
	check_invalid_cases(_metadata, parse, (const struct invalid_case[]){ __VA_ARGS__, { 0 } })

static int parse_number_up_to_2m(const char *text, uint64_t *value)
{
	uint32_t number = 0;
	int result = parse_number(text, 1, 2000000, &number);

	*value = number;
	return result;
}

TEST(number_accepts_suffixes_hexadecimal_and_white_space)
{
	EXPECT_VALID(parse_number_up_to_2m, { "1", 1 }, { "016", 16 }, { " 0X10\r\n", 16 },
		     { "1.5K", 1500 }, { "2 m", 2000000 }, { "1e3", 1000 });
}

TEST(number_rejects_fractions_separators_and_values_out_of_range)
{
	EXPECT_INVALID(parse_number_up_to_2m, { " ", EINVAL, "empty" },
		       { "0", ERANGE, "between 1 and 2000000" }, { "2000001", ERANGE, "between" },
		       { "1e99", ERANGE, "between" }, { "-5", EINVAL, "integer" },
		       { "nan", EINVAL, "integer" }, { "1.0005k", EINVAL, "integer" },
		       { "10.000", EINVAL, "integer" }, { "10,000", EINVAL, "comma" });
}

TEST(duration_sums_descending_units)
{
	EXPECT_VALID(parse_duration, { "10", SECONDS(10) }, { "250 MS", SECONDS(0.25) },
		     { "1m30s", SECONDS(90) }, { "1h 30min", SECONDS(5400) },
		     { "1w1d", SECONDS(8 * 86400) }, { ".5sec", SECONDS(0.5) });
}

TEST(duration_rejects_ambiguous_components)
{
	EXPECT_INVALID(parse_duration, { "1m30", EINVAL, "duration" },
		       { "30s1m", EINVAL, "duration" }, { "1m1m", EINVAL, "duration" },
		       { "1 30s", EINVAL, "duration" }, { "0x1d", EINVAL, "duration" },
		       { "1y", EINVAL, "duration" }, { "0", ERANGE, "between" },
		       { "2e9", ERANGE, "between" });
}

TEST(size_units_are_powers_of_1024)
{
	EXPECT_VALID(parse_size, { "0", 0 }, { "4k", 4096 }, { " 1.5 GB\r", 3ULL << 29 },
		     { "512 mi", 512 << 20 }, { "2GiB", 2ULL << 30 }, { "1024T", 1ULL << 50 });
}

TEST(size_requires_a_unit)
{
	EXPECT_INVALID(parse_size, { "", EINVAL, "size" }, { "512", EINVAL, "size" },
		       { "G", EINVAL, "size" }, { "-1G", EINVAL, "size" },
		       { "1Gbi", EINVAL, "size" }, { "1025T", ERANGE, "1024T" });
}

static int parse_millionths(const char *text, uint64_t *value)
{
	uint32_t millionths = 0;
	int result = parse_percent(text, &millionths);

	*value = millionths;
	return result;
}

TEST(percent_is_converted_to_millionths)
{
	EXPECT_VALID(parse_millionths, { "2.5 %", 25000 }, { "0.001", 10 }, { "100", 1000000 });
	EXPECT_INVALID(parse_millionths, { "101", ERANGE, "100%" }, { "0", ERANGE, "between" },
		       { "1k", EINVAL, "percentage" });
}

TEST(time_range_sets_omitted_bounds_to_zero)
{
	static const struct {
		const char *text;
		uint64_t start_ns, end_ns;
	} cases[] = {
		{ "2-5", SECONDS(2), SECONDS(5) }, { "500ms-", SECONDS(0.5), 0 },
		{ "-1m", 0, SECONDS(60) }, { "0-2m", 0, SECONDS(120) },
		{ "10-30s", SECONDS(10), SECONDS(30) }, { "30-2m", SECONDS(30), SECONDS(120) },
	};

	for_each_case(item, cases) {
		uint64_t start_ns = 1, end_ns = 1;

		ASSERT_EQ(0, parse_time_range(item->text, &start_ns, &end_ns));
		EXPECT_EQ(item->start_ns, start_ns);
		EXPECT_EQ(item->end_ns, end_ns);
	}
}

static int parse_range_start(const char *text, uint64_t *start_ns)
{
	uint64_t end_ns;

	return parse_time_range(text, start_ns, &end_ns);
}

TEST(time_range_rejects_ambiguous_and_empty_ranges)
{
	EXPECT_INVALID(parse_range_start, { "1-2m", EINVAL, "ambiguous" },
		       { "1m-90", EINVAL, "ambiguous" }, { "500ms-800", EINVAL, "ambiguous" },
		       { "5-5", EINVAL, "ends before" }, { "5", EINVAL, "FROM-TO" },
		       { "1-2-3", EINVAL, "FROM-TO" });
}

static int parse_format_index(const char *text, uint64_t *value)
{
	static const char *const choices[] = { "table", NULL, "json" };
	unsigned int index = 0;
	int result = parse_choice(text, choices, ARRAY_SIZE(choices), &index);

	*value = index;
	return result;
}

TEST(choice_ignores_case_and_skips_null_elements)
{
	EXPECT_VALID(parse_format_index, { "table", 0 }, { " JSON\r", 2 });
	EXPECT_INVALID(parse_format_index, { "js", EINVAL, "'js' is not one of: table, json" });
}

static int add_cpu_range(const char *item, void *bits)
{
	return parse_range(item, "CPU", 64, bits);
}

static int parse_cpu_mask(const char *text, uint64_t *mask)
{
	*mask = 0;
	return parse_list(text, add_cpu_range, mask);
}

TEST(range_list_is_split_at_commas_and_white_space)
{
	EXPECT_VALID(parse_cpu_mask, { "0-3,8", 0x10f }, { ",1,,2,", 0x6 }, { "1 2\n4\r\n", 0x16 },
		     { "0 - 3 8", 0x10f }, { "1- 2,4 -5", 0x36 }, { "01", 0x2 },
		     { "63", 1ULL << 63 });
}

TEST(range_list_rejects_masks_and_invalid_ranges)
{
	EXPECT_INVALID(parse_cpu_mask, { ",", EINVAL, "empty" }, { "0x3", EINVAL, "mask" },
		       { "00000003", EINVAL, "mask" }, { "64", EINVAL, "below 64" },
		       { "3-1", EINVAL, "ascending" }, { "1-", EINVAL, "'1-'" },
		       { "-1", EINVAL, "'-1'" }, { "1-2-3", EINVAL, "'1-2-3'" },
		       { "1k", EINVAL, "'1k'" }, { "18446744073709551617", EINVAL, "below 64" });
}

TEST_HARNESS_MAIN
