// SPDX-License-Identifier: GPL-2.0-only
/* The module's build ID parser, on a page that is followed by an inaccessible one. */
#include <string.h>
#include <sys/mman.h>

#include "shim/kernel.h"

#include "kmod/build_id.c"	/* NOLINT(bugprone-suspicious-include) */

#include "kselftest_harness.h"
#include "seeded-random.h"

#define ID_TEXT "0123456789abcdefghijklmnopqrstuv"

struct note {
	Elf64_Nhdr header;
	char name[4];
	char id[32];
};

/* The notes end at the end of the page. */
struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	char padding[PAGE_SIZE - sizeof(Elf64_Ehdr) - 2 * sizeof(Elf64_Phdr) -
		     2 * sizeof(struct note)];
	struct note notes[2];
};

static const struct image valid_image = {
	.header = {
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64 }, .e_phoff = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 2,
	},
	.segments = {
		{ .p_type = PT_LOAD },
		{
			.p_type = PT_NOTE, .p_offset = offsetof(struct image, notes),
			.p_filesz = 2 * sizeof(struct note), .p_align = 4,
		},
	},
	.notes = { { { 4, 32, 1 }, "GNU", "" }, { { 4, 32, GNU_NOTE_BUILD_ID }, "GNU", ID_TEXT } },
};

static u8 id[MEMHOP_BUILD_ID_SIZE];

static struct image *map_image(void)
{
	struct image *image = mmap(NULL, 2 * PAGE_SIZE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(image + 1, PAGE_SIZE, PROT_NONE);
	*image = valid_image;
	return image;
}

TEST(long_id_is_truncated_and_short_id_keeps_its_size)
{
	struct image *image = map_image();

	EXPECT_EQ(MEMHOP_BUILD_ID_SIZE, memhop_build_id_parse(image, id));
	EXPECT_EQ(0, memcmp(id, ID_TEXT, MEMHOP_BUILD_ID_SIZE));
	image->notes[1].header.n_descsz = 8;
	EXPECT_EQ(8, memhop_build_id_parse(image, id));
}

TEST(id_that_extends_beyond_the_page_is_ignored)
{
	struct image *image = map_image();

	image->segments[1].p_filesz = U64_MAX;
	image->notes[1].header.n_descsz++;
	EXPECT_EQ(0, memhop_build_id_parse(image, id));
}

TEST(other_files_and_notes_have_no_id)
{
	struct image *image = map_image();

	image->header.e_ident[EI_CLASS] = ELFCLASS32;
	EXPECT_EQ(0, memhop_build_id_parse(image, id));
	*image = valid_image;
	image->notes[1].name[0] = 'X';
	EXPECT_EQ(0, memhop_build_id_parse(image, id));
}

TEST(corrupt_headers_cause_no_read_beyond_the_page)
{
	const size_t headers_size = offsetof(struct image, padding);
	struct image *image = map_image();
	uint64_t seed = 1;

	for (int i = 0; i < 200000; i++) {
		*image = valid_image;
		((u8 *)image)[random_below(&seed, headers_size)] = random_u64(&seed);
		((u8 *)image->segments)[random_below(&seed, sizeof(image->segments))] ^= 0x0c;
		((u8 *)image->notes)[random_below(&seed, sizeof(image->notes))] = random_u64(&seed);
		ASSERT_GE(MEMHOP_BUILD_ID_SIZE, memhop_build_id_parse(image, id));
	}
}

TEST_HARNESS_MAIN
