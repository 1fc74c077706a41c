/* The formats for a terminal. */
#pragma once

#include "render/common/render.h"

gmt_renderer gmt_render_text, gmt_render_gate;
gmt_diff_renderer gmt_render_diff_text;
