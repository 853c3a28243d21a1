// SPDX-License-Identifier: GPL-2.0-only
/* block-opens FILE: makes each open() of FILE block until this process exits. Prints when ready. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);

	if (argc != 2)
		errx(2, "usage: block-opens FILE");
	if (fd < 0 || fanotify_mark(fd, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, argv[1]))
		err(1, "fanotify");
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
