// SPDX-License-Identifier: GPL-2.0-only
/*
 * Builds the messages of a stream in recycled pages. Allocating 32 KB for each would clear them and
 * could start compaction, and freeing several drains the CPU's lists of free pages. The kernel's
 * nla_put() cannot write to page fragments.
 */
#include <net/sock.h>

#include "message.h"
#include "uapi/memhop.h"

/* Adds @size bytes of fragments to @skb. A page is reused if the reader has consumed all of it. */
static int memhop_message_add_frags(struct memhop_page_pool *pool, struct sk_buff *skb, u32 size)
{
	while (size) {
		struct page_frag *frag = &pool->frags[pool->index];
		u32 frag_size;

		if (!skb_page_frag_refill(1, frag, GFP_KERNEL))
			return -ENOMEM;
		frag_size = min_t(u32, size, frag->size - frag->offset);
		get_page(frag->page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, frag_size,
				frag_size);
		size -= frag_size;
		frag->offset += frag_size;
		if (frag->offset == frag->size)
			pool->index = (pool->index + 1) % ARRAY_SIZE(pool->frags);
	}
	return 0;
}

/* The caller must append exactly @payload_size bytes. Returns 0 or -ENOMEM. */
int memhop_message_alloc(struct memhop_message *message, struct memhop_page_pool *pool,
			 const struct genl_family *family, u8 command, u32 payload_size)
{
	struct sk_buff *skb = genlmsg_new(0, GFP_KERNEL);

	BUILD_BUG_ON(MEMHOP_MESSAGE_MAX / PAGE_SIZE + 1 > MAX_SKB_FRAGS);
	if (!skb)
		return -ENOMEM;
	genlmsg_put(skb, 0, 0, family, 0, command);
	*message = (struct memhop_message){ .skb = skb, .offset = skb->len };
	if (memhop_message_add_frags(pool, skb, payload_size)) {
		nlmsg_free(skb);
		return -ENOMEM;
	}
	nlmsg_hdr(skb)->nlmsg_len = skb->len;
	return 0;
}

void memhop_message_append(struct memhop_message *message, const void *data, u32 size)
{
	WARN_ON_ONCE(skb_store_bits(message->skb, message->offset, data, size));
	message->offset += size;
}

/* The caller appends the value. Its @size must be a multiple of NLA_ALIGNTO. */
void memhop_message_start_attr(struct memhop_message *message, u16 type, u32 size)
{
	const struct nlattr attr = { .nla_len = nla_attr_size(size), .nla_type = type };

	memhop_message_append(message, &attr, sizeof(attr));
}

void memhop_message_put(struct memhop_message *message, u16 type, const void *value, u32 size)
{
	memhop_message_start_attr(message, type, size);
	memhop_message_append(message, value, size);
}

/*
 * Queues the message on @sk directly. netlink_unicast() is unsuitable: any process can bind a port
 * id just before the notifier reports that its socket has closed, and an overrun would drop the
 * message. The caller has bounded the backlog.
 */
void memhop_message_send(struct memhop_message *message, struct sock *sk)
{
	int min_rcvbuf;

	/* Bytes that were not written would disclose kernel memory. */
	if (WARN_ON_ONCE(message->offset != message->skb->len)) {
		nlmsg_free(message->skb);
		return;
	}
	skb_set_owner_r(message->skb, sk);
	skb_queue_tail(&sk->sk_receive_queue, message->skb);

	/* Netlink drops the ack of a request if the socket is over its limit. */
	min_rcvbuf = min_t(unsigned int, sk_rmem_alloc_get(sk), INT_MAX - SZ_64K) + SZ_64K;
	if (READ_ONCE(sk->sk_rcvbuf) < min_rcvbuf)
		WRITE_ONCE(sk->sk_rcvbuf, min_rcvbuf);
}

/* Messages that are still queued keep their pages. */
void memhop_page_pool_free(struct memhop_page_pool *pool)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(pool->frags); i++)
		if (pool->frags[i].page)
			put_page(pool->frags[i].page);
}
