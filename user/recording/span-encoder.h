/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts the module's rows to a recording's, without decoding them to samples. */
#ifndef MEMHOP_RECORDING_SPAN_ENCODER_H
#define MEMHOP_RECORDING_SPAN_ENCODER_H

#include "core/row-spans.h"
#include "recording/format.h"

struct span_encoder {
	const struct row_spans *spans;
	struct { uint8_t raw_source, kind; } kinds[ROW_KINDS];	/* as struct sample_row ends */
};

void span_encoder_init(struct span_encoder *encoder, const struct row_spans *spans);

/* Appends all rows of the current step to @batch, which has space for them. */
void span_encoder_append(const struct span_encoder *encoder, struct row_batch *batch);

#endif
