/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MEMHOP_MESSAGE_H
#define MEMHOP_MESSAGE_H

#include <net/genetlink.h>

/* Starts zeroed. Each page has up to 32 KB. */
struct memhop_page_pool {
	struct page_frag frags[8];
	unsigned int index;	/* of the one in use */
};

/* A generic netlink message whose size is known in advance. */
struct memhop_message {
	struct sk_buff *skb;
	u32 offset;		/* of the first byte that has not been written */
};

int memhop_message_alloc(struct memhop_message *message, struct memhop_page_pool *pool,
			 const struct genl_family *family, u8 command, u32 payload_size);
void memhop_message_append(struct memhop_message *message, const void *data, u32 size);
void memhop_message_start_attr(struct memhop_message *message, u16 type, u32 size);
void memhop_message_put(struct memhop_message *message, u16 type, const void *value, u32 size);
void memhop_message_send(struct memhop_message *message, struct sock *sk);
void memhop_page_pool_free(struct memhop_page_pool *pool);

#endif
