// SPDX-License-Identifier: GPL-2.0-only
#include <Zydis/Zydis.h>
#include <string.h>

#include "analysis/access-size.h"
#include "core/metadata.h"

bool stream_has_exact_ips(const struct stream *stream)
{
	/* Their PEBS records have only the address of the next instruction. */
	static const char *const generations[] = { "Nehalem", "Westmere", "Sandy Bridge",
						   "Ivy Bridge" };
	const char *generation = metadata_get_string(stream, "generation");

	for (size_t i = 0; generation && i < ARRAY_SIZE(generations); i++)
		if (strstr(generation, generations[i]))
			return false;
	return !json_is_true(json_object_get(stream->metadata, "inexact_ips"));
}

static bool decode_instruction(const struct image *image, uint64_t offset,
			       ZydisDecodedInstruction *instruction, ZydisDecodedOperand *operands)
{
	size_t file_size;
	const char *file = elf_rawfile(image->elf, &file_size);
	ZydisDecoder decoder;
	GElf_Ehdr header;

	if (!file || offset >= file_size || !gelf_getehdr(image->elf, &header) ||
	    header.e_machine != EM_X86_64)
		return false;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, file + offset, file_size - offset,
						   instruction, operands));
}

/* A string instruction or a mask register decides at run time which bytes are accessed. */
static bool has_variable_size(const ZydisDecodedInstruction *instruction)
{
	return instruction->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
					  ZYDIS_ATTRIB_HAS_REPNE) ||
	       instruction->avx.mask.mode > ZYDIS_MASK_MODE_DISABLED ||
	       strstr(ZydisMnemonicGetString(instruction->mnemonic), "maskmov");
}

struct access_sizes decode_access_sizes(const struct image *image, uint64_t offset)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	struct access_sizes sizes = { 0 };

	if (!decode_instruction(image, offset, &instruction, operands) ||
	    has_variable_size(&instruction))
		return sizes;
	for (unsigned int i = 0; i < instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		unsigned int size = operand->size / 8;

		/* This excludes gathers and scatters. */
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || size > LINE_SIZE)
			continue;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			sizes.load = size;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			sizes.store = size;
	}
	return sizes;
}
