/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves the requested event names to the events of one CPU generation. */
#ifndef MEMHOP_SESSION_EVENTS_H
#define MEMHOP_SESSION_EVENTS_H

#include "core/request.h"
#include "cpu/event-parser.h"
#include "cpu/name-match.h"

#define MIN_LATENCY_THRESHOLD	3	/* in cycles; the hardware's minimum */
#define MIN_LATENCY_ERROR	"--min-latency requires --events latency"

struct event_selection {
	char names[MEMHOP_MAX_EVENTS][EVENT_NAME_MAX];
	unsigned int count;
	uint32_t min_latency;	/* 0: the default */
	struct tuning tuning;	/* the period or rate that is part of an event string */
	bool stores, has_aux_event;
};

bool event_has_alias(const struct parsed_event *event, const char *alias);

/* Fails unless a session on @gen can sample the event. */
int parse_sampled_event(const struct generation *gen, const char *text, struct parsed_event *event);

/* The names in @events may point into @selection. */
int event_selection_resolve(const struct event_selection *selection, const struct generation *gen,
			    struct event_set *events);

#endif
