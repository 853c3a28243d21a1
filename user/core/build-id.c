// SPDX-License-Identifier: LGPL-2.1-or-later
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/build-id.h"

#define READ_MAX 4096

/* Uses O_PATH first, because opening a device or a FIFO can have side effects or block. */
int open_regular_file(const char *path, struct stat *status)
{
	int path_fd = open(path, O_PATH | O_CLOEXEC), fd = -1;
	char fd_path[32];

	if (path_fd < 0)
		return -1;
	snprintf(fd_path, sizeof(fd_path), "/proc/self/fd/%d", path_fd);
	if (!fstat(path_fd, status) && S_ISREG(status->st_mode))
		fd = open(fd_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

/* The notes are nearly always in @head, the first @head_size bytes of the file. */
static void read_build_id_note(int fd, const char *head, size_t head_size, const GElf_Phdr *segment,
			       struct sideband_record *mapping)
{
	ssize_t size = (ssize_t)MIN(segment->p_filesz, READ_MAX);
	size_t align = segment->p_align == 8 ? 8 : 4, offset = 0;
	char buffer[READ_MAX];
	const char *notes = buffer;
	GElf_Nhdr note;

	if (segment->p_offset <= head_size && (size_t)size <= head_size - segment->p_offset)
		notes = head + segment->p_offset;
	else
		size = pread(fd, buffer, size, (off_t)segment->p_offset);
	while ((ssize_t)(offset + sizeof(note)) < size) {
		const char *name = notes + offset + sizeof(note);
		size_t desc_offset;

		memcpy(&note, notes + offset, sizeof(note));
		desc_offset = roundup(offset + sizeof(note) + note.n_namesz, align);
		offset = desc_offset + note.n_descsz;
		if (offset <= (size_t)size && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, note.n_namesz)) {
			mapping->id_size = MIN(note.n_descsz, BUILD_ID_SIZE);
			memcpy(mapping->id, notes + desc_offset, mapping->id_size);
		}
		offset = roundup(offset, align);
	}
}

/* Any user can make the recorder read a file, so the read size must not depend on its headers. */
bool binary_identify(int fd, struct sideband_record *mapping)
{
	_Alignas(8) char head[READ_MAX];
	ssize_t size = pread(fd, head, sizeof(head), 0);
	struct stat status = { 0 };
	GElf_Phdr segment;
	bool is_elf;
	Elf *elf;

	mapping->id_size = 0;
	memset(mapping->id, 0, BUILD_ID_SIZE);
	elf_version(EV_CURRENT);
	elf = size > 0 ? elf_memory(head, size) : NULL;
	is_elf = elf && elf_kind(elf) == ELF_K_ELF;
	for (int i = 0; is_elf && !mapping->id_size && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			read_build_id_note(fd, head, size, &segment, mapping);
	elf_end(elf);

	fstat(fd, &status);
	mapping->inode = status.st_ino;
	mapping->flags = mapping->id_size ? 0 : MAPS_NO_BUILD_ID;
	if (!mapping->id_size) {
		uint64_t mtime_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
		const uint64_t stamp[] = { status.st_size, mtime_ns };

		mapping->id_size = sizeof(stamp);
		memcpy(mapping->id, stamp, sizeof(stamp));
	}
	return is_elf;
}

bool binary_matches(const struct sideband_record *found, const struct sideband_record *mapped)
{
	/* Old perf versions pad a short id with zeros. Without an id, compare the inodes. */
	if (mapped->id_size)
		return !memcmp(found->id, mapped->id, BUILD_ID_SIZE);
	return !(mapped->flags & MAPS_NO_BUILD_ID) &&
	       (uint32_t)found->inode == (uint32_t)mapped->inode;
}
