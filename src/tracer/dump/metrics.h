/* The process's Prometheus text file, for node_exporter's textfile collector. */
#pragma once

#include "model/snapshot.h"

/* Replaces the file, or at exit removes it, so that no dashboard goes on showing the memory. Does
 * nothing unless the option is set. Returns 0, or an error for gmt_file_reason(). */
int gmt_metrics_publish(const struct gmt_snapshot *snapshot);
