# SPDX-License-Identifier: GPL-2.0-only
obj-m := memhop.o
memhop-y := $(addprefix kmod/, main.o netlink.o session.o reader.o stream.o tracepoints.o \
	crash.o slice.o events.o pebs.o overflow.o pebs_record.o batch.o timer.o countdown.o rate.o \
	conflict.o queue.o budget.o cpu_meter.o samples.o mappings.o vma.o path.o pagewalk.o filter.o \
	build_id.o ring.o message.o)
ccflags-y := -I$(src) -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
