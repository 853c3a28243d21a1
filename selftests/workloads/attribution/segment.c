// SPDX-License-Identifier: GPL-2.0-only
/* Two processes read one System V segment, which is the first of its IPC namespace. */
#include <sys/shm.h>
#include <sys/wait.h>

#include "workload.h"

#define SIZE MB

int main(void)
{
	char *memory = shmat(shmget(IPC_PRIVATE, SIZE, 0600), (void *)0x600000000000, 0);

	if ((intptr_t)memory == -1)
		err(1, "shmat");
	memset(memory, 1, SIZE);
	if (fork())
		wait(NULL);
	READ_RANDOM(memory, SIZE, 1000000);
	return 0;
}
