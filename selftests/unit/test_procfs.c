// SPDX-License-Identifier: GPL-2.0-only
#include <sys/prctl.h>

#include "util/procfs.h"

#include "kselftest_harness.h"

#define ABSENT_PID UINT32_MAX

static bool write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	return file && fputs(text, file) >= 0 && !fclose(file);
}

TEST(stat_field_is_found_after_any_comm)
{
	struct procfs_stat fields;

	ASSERT_EQ(0, prctl(PR_SET_NAME, "a) R 1 (\n) b"));
	ASSERT_EQ(0, procfs_read_stat(getpid(), &fields));
	EXPECT_EQ(getppid(), (pid_t)fields.parent_pid);
	EXPECT_EQ(-1, procfs_read_stat(ABSENT_PID, &fields));
}

TEST(lines_are_returned_without_newlines)
{
	struct line_reader reader;

	ASSERT_TRUE(write_file("lines", "first\n\nNot Key: 1\nKey: 2\nunterminated"));
	ASSERT_EQ(0, line_reader_open(&reader, "lines"));
	EXPECT_STREQ("first", line_reader_next(&reader));
	EXPECT_STREQ("", line_reader_next(&reader));
	EXPECT_STREQ(" 2", line_reader_find(&reader, "Key:"));
	EXPECT_STREQ("unterminated", line_reader_next(&reader));
	EXPECT_EQ(NULL, line_reader_next(&reader));
	line_reader_close(&reader);
}

TEST(absent_file_reads_as_empty)
{
	struct line_reader reader;

	EXPECT_EQ(-1, line_reader_open_proc(&reader, ABSENT_PID, "status"));
	EXPECT_EQ(NULL, line_reader_find(&reader, "Name:"));
	line_reader_close(&reader);
	EXPECT_EQ(ENOENT, errno);
}

TEST(number_file_gives_its_value_or_the_fallback)
{
	ASSERT_TRUE(write_file("number1", "60\n") && write_file("number2", "0x0011\n"));
	EXPECT_EQ(60, read_number_file(-1, "number%d", 1));
	EXPECT_EQ(17, read_number_file(-1, "number%d", 2));
	EXPECT_EQ(-1, read_number_file(-1, "number%d", 3));
}

TEST_HARNESS_MAIN
