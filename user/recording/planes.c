// SPDX-License-Identifier: LGPL-2.1-or-later
/* Transposes rows and byte planes, in blocks of 16 by 16 bytes. */
#include <string.h>

#include "recording/format.h"

#define BLOCK		16
#define LOW_HALVES	0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES	8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31

typedef uint8_t byte_vector __attribute__((vector_size(BLOCK)));

/* Interleaving the first half of the vectors with the second, four times, transposes them. */
static void transpose_block(uint8_t *restrict destination, const uint8_t *restrict source,
			    size_t height, size_t width)
{
	byte_vector vectors[2][BLOCK];

#pragma GCC unroll 16
	for (size_t i = 0; i < BLOCK; i++)
		memcpy(&vectors[0][i], source + i * width, BLOCK);
#pragma GCC unroll 4
	for (size_t pass = 0; pass < 4; pass++) {
		const byte_vector *input = vectors[pass % 2];
		byte_vector *output = vectors[!(pass % 2)];

#pragma GCC unroll 8
		for (size_t i = 0; i < BLOCK / 2; i++) {
			byte_vector a = input[i], b = input[i + BLOCK / 2];

			output[2 * i] = __builtin_shufflevector(a, b, LOW_HALVES);
			output[2 * i + 1] = __builtin_shufflevector(a, b, HIGH_HALVES);
		}
	}
#pragma GCC unroll 16
	for (size_t i = 0; i < BLOCK; i++)
		memcpy(destination + i * height, &vectors[0][i], BLOCK);
}

static void transpose_bytes(uint8_t *restrict destination, const uint8_t *restrict source,
			    size_t height, size_t width)
{
	if (height < BLOCK || width < BLOCK) {
		for (size_t x = 0; x < width; x++)
			for (size_t y = 0; y < height; y++)
				*destination++ = source[y * width + x];
		return;
	}
	/* The last block of a row or column overlaps the one before it. */
	for (size_t top = 0; top < height; top += BLOCK) {
		for (size_t left = 0; left < width; left += BLOCK) {
			size_t x = MIN(left, width - BLOCK), y = MIN(top, height - BLOCK);

			transpose_block(destination + x * height + y, source + y * width + x,
					height, width);
		}
	}
}

void rows_to_planes(uint8_t *planes, const void *rows, size_t count)
{
	transpose_bytes(planes, rows, count, sizeof(struct sample_row));
}

void rows_from_planes(void *rows, const uint8_t *planes, size_t count)
{
	transpose_bytes(rows, planes, sizeof(struct sample_row), count);
}
